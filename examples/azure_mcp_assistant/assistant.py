"""What the three programs share: the settings, the toolbox and the running agent."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from azure.ai.projects.aio import AIProjectClient
from azure.core.credentials_async import AsyncTokenCredential
from azure.core.exceptions import AzureError
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from otel_bridge.adapters.azure import AzureAgent
from otel_bridge.adapters.otel import OTelGenAISpanProcessor
from otel_bridge.toolbox import HttpServer, StdioServer, Toolbox, ToolboxError

Credential = Callable[[], AsyncTokenCredential]
# What DefaultAzureCredential and the storage client read. The bot's own secret is not among them.
BLOB_SERVER_VARIABLES = ("AZURE_", "IDENTITY_", "MSI_", "HTTPS_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE")


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"Set {name}. The settings are listed in docs/azure.md.")


def agent_name() -> str:
    return os.environ.get("AZURE_AI_AGENT_NAME") or "news-assistant"


def storage_server() -> HttpServer | StdioServer:
    allow = os.environ.get("MCP_ALLOWED_TOOLS", "").replace(",", " ").split() or None
    if url := os.environ.get("MCP_SERVER_URL"):
        token = os.environ.get("MCP_SERVER_TOKEN", "").strip()
        return HttpServer("storage", url, headers={"Authorization": f"Bearer {token}"} if token else {}, allow=allow)
    env = {name: value for name, value in os.environ.items() if name.startswith(BLOB_SERVER_VARIABLES)}
    script = Path(__file__).with_name("blob_server.py")
    return StdioServer("storage", sys.executable, [str(script)], env=env, allow=allow)


@asynccontextmanager
async def open_project(credential: Credential) -> AsyncIterator[AIProjectClient]:
    endpoint = setting("AZURE_AI_PROJECT_ENDPOINT")
    async with credential() as signed_in, AIProjectClient(endpoint, signed_in) as project:
        yield project


@asynccontextmanager
async def open_assistant(credential: Credential, processor: OTelGenAISpanProcessor) -> AsyncIterator[AzureAgent]:
    # Content is on because this provider feeds nothing but the processor, which redacts.
    # The sampler and limit are explicit, so that OTEL_* variables meant for other telemetry can't thin the evidence.
    provider = TracerProvider(sampler=ALWAYS_ON, span_limits=SpanLimits(max_span_attribute_length=SpanLimits.UNSET))
    provider.add_span_processor(processor)
    async with (
        open_project(credential) as project,
        Toolbox([storage_server()], tracer_provider=provider, capture_content=True) as toolbox,
        AzureAgent(project, agent_name(), toolbox) as agent,
    ):
        yield agent


async def until_stopped() -> None:
    """Wait for Ctrl+C or SIGTERM."""
    stopped = asyncio.Event()
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stopped.set))
    await stopped.wait()


def run(program: Coroutine[Any, Any, None]) -> None:
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(program)
    except (AzureError, OSError, ToolboxError, ValueError) as error:
        sys.exit(str(error))
