"""One lasting connection to an MCP server.

A call is sent at most once. A connection that broke while idle is found by a harmless request
beforehand, since a failed call cannot tell whether the server ran it.
"""

import asyncio
import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from opentelemetry.trace import Span

from otel_bridge.toolbox.content import result_text
from otel_bridge.toolbox.servers import Server, first_cause
from otel_bridge.toolbox.tools import ErrorType, ToolboxError, ToolResult

MAX_PAGES = 1000


class Connection:
    def __init__(self, server: Server, *, connect_timeout_seconds: float) -> None:
        self.server = server
        self._connect_timeout_seconds = connect_timeout_seconds
        self._lock = asyncio.Lock()
        self._current: _Session | None = None
        self._sessions: set[_Session] = set()
        self._closed = False

    async def list_tools(self) -> list[types.Tool]:
        """Every page of the server's tools. Raises ToolboxError."""
        return await self._list_tools(await self._live_session())

    async def _list_tools(self, session: "_Session") -> list[types.Tool]:
        with session.use() as client:
            if client.server_capabilities.tools is None:
                return []
            tools: list[types.Tool] = []
            cursor = None
            for _ in range(MAX_PAGES):
                try:
                    with anyio.fail_after(self._connect_timeout_seconds):
                        page = await client.list_tools(cursor=cursor)
                except Exception as error:
                    raise self._error("did not list its tools", error) from None
                tools += page.tools
                if not (cursor := page.next_cursor):
                    session.has_listed = True
                    return tools
        raise ToolboxError(f"MCP server {self.server.name!r} lists more than {MAX_PAGES} pages of tools.")

    async def call(self, name: str, arguments: dict[str, Any], timeout_seconds: float, span: Span) -> ToolResult:
        span.set_attributes({"mcp.method.name": "tools/call", **self.server.span_attributes})
        try:
            session = await self._live_session()
            # The SDK checks results against the schemas that it saw listed, and would fetch only the first page.
            if not session.has_listed:
                await self._list_tools(session)
        except ToolboxError as error:
            return ToolResult(f"{error} The call was not sent.", ErrorType.UNAVAILABLE)
        with session.use() as client, anyio.move_on_after(timeout_seconds):
            span.set_attribute("mcp.protocol.version", client.protocol_version)
            try:
                result = await client.call_tool(name, arguments)
            except Exception as error:
                return self._failure(error, session)
            return ToolResult(result_text(result), ErrorType.TOOL_ERROR if result.is_error else None)
        return ToolResult.timed_out(timeout_seconds)

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(session.close() for session in self._sessions))

    def _failure(self, error: Exception, session: "_Session") -> ToolResult:
        server = f"MCP server {self.server.name!r}"
        if session.ended or (isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED):
            return ToolResult(
                f"The call to {server} ended with no result ({_reason(error)}).", ErrorType.CONNECTION_LOST
            )
        if isinstance(error, MCPError) and error.code not in (types.INTERNAL_ERROR, types.PARSE_ERROR):
            return ToolResult(error.message, ErrorType.TOOL_ERROR)
        # A gateway's 502 or 504 arrives as INTERNAL_ERROR, while the tool may still be running behind it.
        return ToolResult(f"{server} gave no usable result: {error}", ErrorType.INVALID_RESULT)

    async def _live_session(self) -> "_Session":
        known = self._current
        if known and await known.answers(self._connect_timeout_seconds):
            return known
        async with self._lock:
            if self._closed:
                raise ToolboxError("The toolbox was closed.")
            if self._current is None or self._current is known:
                if known:
                    known.retire()
                self._current = None
                self._current = await self._open()
            return self._current

    async def _open(self) -> "_Session":
        session = _Session(self.server)
        self._sessions = {other for other in self._sessions if not other.ended} | {session}
        try:
            with anyio.fail_after(self._connect_timeout_seconds):
                await session.opened()
        except BaseException as error:
            session.abort()
            if isinstance(error, Exception):
                raise self._error("could not be reached", error) from None
            raise
        return session

    def _error(self, what: str, error: Exception) -> ToolboxError:
        return ToolboxError(f"MCP server {self.server.name!r} {what} ({_reason(error)}).")


def _reason(error: Exception) -> str:
    cause = first_cause(error)
    # An HTTP library's message can quote the URL or a header, either of which may hold a key.
    return str(cause) if isinstance(cause, MCPError | ToolboxError) else type(cause).__name__


class _Session:
    """A client in a task of its own: the SDK cancels the task that opened it when the transport fails."""

    _client: Client

    def __init__(self, server: Server) -> None:
        self.has_listed = False
        self._settled = asyncio.Event()
        self._released = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._error: Exception | None = None
        self._users = 0
        self._retired = False
        # An empty context: the session outlives the run that happened to open it.
        self._task = contextvars.Context().run(asyncio.create_task, self._hold(server))

    @property
    def ended(self) -> bool:
        return self._task.done()

    async def opened(self) -> None:
        await self._settled.wait()
        if self.ended:
            raise self._error or ToolboxError("the toolbox was closed")

    @contextmanager
    def use(self) -> Iterator[Client]:
        self._users += 1
        try:
            yield self._client
        finally:
            self._users -= 1
            self._release_if_unused()

    async def answers(self, timeout_seconds: float) -> bool:
        try:
            with self.use() as client, anyio.fail_after(timeout_seconds):
                if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    await client.session.send_discover(client.protocol_version)
                else:
                    await client.session.send_ping()
        except Exception as error:
            return isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND and not self._retired
        return not self._retired

    def retire(self) -> None:
        """Close once the calls in flight have ended."""
        self._retired = True
        self._release_if_unused()

    def abort(self) -> None:
        self._scope.cancel()

    async def close(self) -> None:
        self._released.set()
        # Saying goodbye to a server that hangs must not hang us.
        await asyncio.wait([self._task], timeout=5)
        self.abort()
        await self._task

    def _release_if_unused(self) -> None:
        if self._retired and not self._users:
            self._released.set()

    async def _hold(self, server: Server) -> None:
        try:
            with self._scope:
                async with server.connect() as self._client:
                    self._settled.set()
                    await self._released.wait()
        except Exception as error:
            self._error = error
        finally:
            self._settled.set()
