import base64
import os
import secrets
import shutil
import subprocess

import pytest

from tests.toolbox.conftest import anyio_backend, exporter, provider  # noqa: F401


@pytest.fixture
def foundry(tmp_path, monkeypatch):
    from tests.adapters.azure.foundry import Foundry

    with Foundry(tmp_path) as foundry:
        monkeypatch.setenv("SSL_CERT_FILE", foundry.certificate)
        yield foundry


@pytest.fixture
async def project(foundry):
    from azure.ai.projects.aio import AIProjectClient

    from tests.adapters.azure.foundry import FakeCredential

    async with AIProjectClient(foundry.endpoint, FakeCredential(), connection_verify=foundry.certificate) as project:
        yield project


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    """The connection string of a Blob Storage emulator, with a key made at run time."""
    if not (program := shutil.which("azurite-blob")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("azurite-blob is not on PATH")
    key = base64.b64encode(secrets.token_bytes(64)).decode()
    flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with subprocess.Popen(
        [program, "--blobHost", "127.0.0.1", "--blobPort", "0", *flags],
        cwd=tmp_path_factory.mktemp("azurite"),
        env={**os.environ, "AZURITE_ACCOUNTS": f"newsroom:{key}"},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = next(line for line in process.stdout if "listens on" in line).split()[-1]
            yield f"DefaultEndpointsProtocol=http;AccountName=newsroom;AccountKey={key};BlobEndpoint={url}/newsroom;"
        finally:
            process.kill()


@pytest.fixture
def storage(azurite):
    from azure.storage.blob import BlobServiceClient

    with BlobServiceClient.from_connection_string(azurite) as storage:
        yield storage
        for container in storage.list_containers():
            storage.delete_container(container)
