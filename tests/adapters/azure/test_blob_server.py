import json
import sys

import pytest

pytest.importorskip("azure.storage.blob")
pytest.importorskip("mcp")

from otel_bridge.toolbox import ErrorType, StdioServer, Toolbox
from tests.adapters.azure.programs import EXAMPLE

pytestmark = pytest.mark.anyio


def blob_server(connection_string):
    env = {"AZURE_STORAGE_CONNECTION_STRING": connection_string}
    return StdioServer("storage", sys.executable, [str(EXAMPLE / "blob_server.py")], env=env)


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def call(azurite):
    async with Toolbox([blob_server(azurite)]) as toolbox:

        async def call(name, **arguments):
            return await toolbox.call(name, arguments)

        yield call


async def test_a_blob_is_stored_listed_read_and_deleted(call, storage):
    place = {"container": "news", "blob": "2027/vent & marée?.md"}
    assert json.loads((await call("list_containers")).text) == {"containers": [], "next_page": None}
    await call("create_container", container="news")
    await call("upload_blob", **place, content="Marée")
    assert storage.get_blob_client(**place).download_blob().readall() == "Marée".encode()
    listing = json.loads((await call("list_blobs", container="news", prefix="2027/")).text)
    assert listing["blobs"] == [{"name": place["blob"], "bytes": 6}]
    assert (await call("download_blob", **place)).text == "Marée"
    await call("delete_blob", **place)
    assert "BlobNotFound" in (await call("download_blob", **place)).text
    await call("delete_container", container="news")
    assert list(storage.list_containers()) == []


@pytest.mark.parametrize("content", ['{"a":  1}', "[1]", "null", ""])
async def test_text_that_looks_like_json_is_stored_as_written(call, storage, content):
    storage.create_container("news")
    await call("upload_blob", container="news", blob="a", content=content)
    assert (await call("download_blob", container="news", blob="a")).text == content


async def test_nothing_is_lost_unless_it_is_asked_for_by_name(call, storage):
    blob = storage.create_container("news").upload_blob("a", "first")
    assert "BlobAlreadyExists" in (await call("upload_blob", container="news", blob="a", content="second")).text
    assert "not empty" in (await call("delete_container", container="news")).text
    assert (await call("delete_blob", container="other", blob="../news/a")).error is ErrorType.TOOL_ERROR
    assert (await call("delete_blob", container="news/a", blob="b")).error is ErrorType.INVALID_ARGUMENTS
    assert blob.download_blob().readall() == b"first"
    await call("upload_blob", container="news", blob="a", content="second", overwrite=True)
    assert blob.download_blob().readall() == b"second"


async def test_a_long_listing_comes_in_pages(call, storage):
    container = storage.create_container("news")
    for n in range(201):
        container.upload_blob(f"{n:03}", b"")
    first = json.loads((await call("list_blobs", container="news")).text)
    rest = json.loads((await call("list_blobs", container="news", page=first["next_page"])).text)
    assert (len(first["blobs"]), rest) == (200, {"blobs": [{"name": "200", "bytes": 0}], "next_page": None})


@pytest.mark.parametrize(("data", "reason"), [(b"\xff\xfe", "not UTF-8"), (b"x" * 200_000, "200000 bytes")], ids=[0, 1])
async def test_a_blob_that_a_model_cannot_read_is_refused_with_the_reason(call, storage, data, reason):
    storage.create_container("news").upload_blob("a", data)
    assert reason in (await call("download_blob", container="news", blob="a")).text


async def test_a_refused_key_gives_only_the_errors_code(azurite):
    async with Toolbox([blob_server(azurite.replace("AccountKey=", "AccountKey=AAAA"))]) as toolbox:
        result = await toolbox.call("list_containers")
    assert result.text.endswith(": Blob Storage answered AuthorizationFailure.")
