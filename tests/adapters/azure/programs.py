"""Starts the example's programs as a user would, but with a fake credential in place of DefaultAzureCredential."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "azure_mcp_assistant"


def command(program, *arguments):
    launch = (
        f"import {program}; from tests.adapters.azure.foundry import FakeCredential; {program}.main(FakeCredential)"
    )
    return [sys.executable, "-c", launch, *map(str, arguments)]


def environment(foundry, **settings):
    # Without an account URL, a blob server that these start cannot get as far as DefaultAzureCredential.
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("AZURE_", "MCP_", "CONNECTIONS"))
    }
    return {
        **inherited,
        "PYTHONPATH": f"{EXAMPLE}{os.pathsep}{ROOT}",
        "SSL_CERT_FILE": foundry.certificate,
        "AZURE_AI_PROJECT_ENDPOINT": foundry.endpoint,
        "AZURE_AI_MODEL_DEPLOYMENT_NAME": "gpt",
        "BING_PROJECT_CONNECTION_ID": "bing",
        **settings,
    }


def run(env, program, *arguments):
    return subprocess.run(command(program, *arguments), env=env, capture_output=True, text=True, timeout=120)


@contextmanager
def serving(env, program, *arguments):
    """Yields the URL that the program prints, and expects it to exit cleanly on SIGTERM."""
    with subprocess.Popen(
        command(program, "--port", 0, *arguments), env=env, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[-1]
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
