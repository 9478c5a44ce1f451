"""How to reach an MCP server."""

import sys
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from otel_bridge.toolbox.tools import ToolboxError

# The SDK's default of 1 MiB would turn a large result into a lost connection.
MAX_EVENT_BYTES = 64 * 2**20


@dataclass(frozen=True)
class HttpServer:
    """A server on streamable HTTP. `allow` lists the tools to offer, by the server's own names; None offers all."""

    name: str
    url: str = field(repr=False)
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    auth: httpx2.Auth | None = field(default=None, repr=False)
    allow: Collection[str] | None = None

    def __post_init__(self) -> None:
        _refuse_bare_string(self.name, allow=self.allow)
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError(f"MCP server {self.name!r}: the URL must start with http:// or https:// and name a host.")

    @property
    def span_attributes(self) -> dict[str, Any]:
        url = urlsplit(self.url)
        port = url.port or (443 if url.scheme == "https" else 80)
        return {"network.transport": "tcp", "server.address": url.hostname, "server.port": port}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        status = 0

        async def note_status(response: httpx2.Response) -> None:
            nonlocal status
            status = response.status_code

        # The toolbox times each call as a whole; a read time-out here would end the other calls too.
        timeout = httpx2.Timeout(30, read=None, pool=None)
        async with httpx2.AsyncClient(
            headers=dict(self.headers), auth=self.auth, timeout=timeout, event_hooks={"response": [note_status]}
        ) as http:
            transport = streamable_http_client(self.url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES)
            try:
                async with Client(transport, cache=None) as client:
                    yield client
            except Exception as error:
                # The SDK reports a wrong token or path with no word of the status.
                if status >= 400 and isinstance(first_cause(error), MCPError):
                    raise ToolboxError(f"HTTP {status}") from None
                raise


@dataclass(frozen=True)
class StdioServer:
    """A server run as a child process. It gets `env` and a few basics such as PATH, not the whole environment."""

    name: str
    command: str
    args: Sequence[str] = field(default=(), repr=False)
    _: KW_ONLY
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | Path | None = None
    allow: Collection[str] | None = None

    def __post_init__(self) -> None:
        _refuse_bare_string(self.name, args=self.args, allow=self.allow)

    @property
    def span_attributes(self) -> dict[str, Any]:
        return {"network.transport": "pipe"}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        parameters = StdioServerParameters(command=self.command, args=list(self.args), env=dict(self.env), cwd=self.cwd)
        # A child needs a real file, and notebooks replace sys.stderr with something else.
        async with Client(stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr), cache=None) as client:
            yield client


Server = HttpServer | StdioServer


def first_cause(error: BaseException) -> BaseException:
    """The SDK's task groups wrap an error in one exception group each."""
    while members := getattr(error, "exceptions", None):
        error = members[0]
    return error


def _refuse_bare_string(server: str, **lists: Collection[str] | None) -> None:
    for name, value in lists.items():
        if isinstance(value, str):
            raise ValueError(f"MCP server {server!r}: {name} must be a list of strings, not one string.")
