"""Discovers tools, and routes each call to its server or function."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mcp import types
from opentelemetry.trace import Span, SpanKind, TracerProvider

from otel_bridge.processors.reading.reader import NOT_OBSERVABLE_ATTRIBUTE
from otel_bridge.toolbox.arguments import ArgumentReader, InvalidArguments, as_json
from otel_bridge.toolbox.connection import Connection
from otel_bridge.toolbox.content import fit, valid_unicode
from otel_bridge.toolbox.function_names import Origin, assign_names
from otel_bridge.toolbox.functions import LocalFunction
from otel_bridge.toolbox.servers import Server
from otel_bridge.toolbox.tools import ErrorType, Tool, ToolResult
from otel_bridge.toolbox.tracing import GenAITracer

logger = logging.getLogger(__name__)

_OUTCOME_UNKNOWN = "A tool call ended without a usable result, so whether it took effect is not known."


@dataclass(frozen=True, slots=True)
class _Route:
    tool: Tool
    reader: ArgumentReader


class Toolbox:
    """Use it in `async with`, on one asyncio loop. Calls may run concurrently.

    Spans go to `tracer_provider`, or else to the global one. They hold arguments and results only
    if `capture_content` is true or, where it is None, the standard GenAI variable asks for them.
    """

    def __init__(
        self,
        servers: Iterable[Server] = (),
        *,
        functions: Iterable[Callable[..., Any]] = (),
        timeout_seconds: float = 60,
        connect_timeout_seconds: float = 30,
        max_result_chars: int = 200_000,
        tracer_provider: TracerProvider | None = None,
        capture_content: bool | None = None,
    ) -> None:
        if min(timeout_seconds, connect_timeout_seconds, max_result_chars) <= 0:
            raise ValueError("timeout_seconds, connect_timeout_seconds and max_result_chars must be above 0.")
        self._servers = list(servers)
        local = [LocalFunction(function) for function in functions]
        _refuse_duplicates("MCP servers", (server.name for server in self._servers))
        _refuse_duplicates("functions", (function.tool.name for function in local))
        self.tracer = GenAITracer(tracer_provider, capture_content)
        self._connections: dict[str, Connection] = {}
        self._connect_timeout_seconds = connect_timeout_seconds
        self._functions = {function.tool.name: function for function in local}
        self._timeout_seconds = timeout_seconds
        self._max_result_chars = max_result_chars
        self._routes: dict[str, _Route] = {}
        self._open = False

    async def __aenter__(self) -> "Toolbox":
        if self._open:
            raise RuntimeError("The toolbox is already open.")
        self._open = True
        self._connections = {
            server.name: Connection(server, connect_timeout_seconds=self._connect_timeout_seconds)
            for server in self._servers
        }
        try:
            await self.discover()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._open = False
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))

    @property
    def tools(self) -> list[Tool]:
        """What the last discovery found, by name."""
        self._require_open()
        return [route.tool for route in self._routes.values()]

    async def discover(self) -> list[Tool]:
        """List every server's tools again. If one fails, raise ToolboxError and keep the tools known so far."""
        self._require_open()
        listings = await asyncio.gather(*map(_allowed_tools, self._connections.values()), return_exceptions=True)
        found: dict[Origin, types.Tool] = {}
        for listing in listings:
            if isinstance(listing, BaseException):
                raise listing
            found |= listing
        tools = [function.tool for function in self._functions.values()]
        for origin, name in assign_names(found, reserved=self._functions.keys()).items():
            listed = found[origin]
            tools.append(
                Tool(
                    name=name,
                    description=listed.description or listed.title or "",
                    input_schema=listed.input_schema,
                    server=origin[0],
                    original_name=listed.name,
                )
            )
        tools.sort(key=lambda tool: tool.name)
        self._routes = {tool.name: _Route(tool, ArgumentReader(tool.input_schema)) for tool in tools}
        return tools

    async def call(
        self, name: str, arguments: str | Mapping[str, Any] | None = None, *, call_id: str | None = None
    ) -> ToolResult:
        """Run one call, at most once. A failure is returned for the model to read, not raised.

        `arguments` may be the JSON text that the model wrote. Pass the model's `call_id`, which joins
        this span to the request in the evidence.
        """
        self._require_open()
        name, text = valid_unicode(name), as_json(arguments)
        route = self._routes.get(name)
        attributes = {"gen_ai.tool.name": name, "gen_ai.tool.type": "function", "gen_ai.tool.call.id": call_id}
        kind = SpanKind.CLIENT if route and route.tool.server is not None else SpanKind.INTERNAL
        with self.tracer.span("execute_tool", name, kind, attributes) as span:
            self.tracer.content(span, "gen_ai.tool.call.arguments", text)
            try:
                result = await self._run(route, text, span)
            except asyncio.CancelledError:
                span.set_attribute(NOT_OBSERVABLE_ATTRIBUTE, _OUTCOME_UNKNOWN)
                raise
            result = ToolResult(fit(result.text, self._max_result_chars), result.error)
            if result.error is None:
                self.tracer.content(span, "gen_ai.tool.call.result", result.text)
            else:
                self.tracer.fail(span, result.error.value, result.text)
                if result.error.outcome_unknown:
                    span.set_attribute(NOT_OBSERVABLE_ATTRIBUTE, _OUTCOME_UNKNOWN)
            return result

    async def _run(self, route: _Route | None, text: str, span: Span) -> ToolResult:
        if route is None:
            return ToolResult(
                f"There is no such tool. The tools are: {', '.join(self._routes)}.", ErrorType.UNKNOWN_TOOL
            )
        try:
            arguments = route.reader.read(text)
        except InvalidArguments as error:
            return ToolResult(str(error), ErrorType.INVALID_ARGUMENTS)
        tool = route.tool
        if tool.server is None:
            return await self._functions[tool.name].call(arguments, self._timeout_seconds)
        span.set_attributes({"otel_bridge.mcp.server": tool.server, "otel_bridge.mcp.tool": tool.original_name})
        return await self._connections[tool.server].call(tool.original_name, arguments, self._timeout_seconds, span)

    def _require_open(self) -> None:
        if not self._open:
            raise RuntimeError("The toolbox is not open. Use it inside `async with`.")


async def _allowed_tools(connection: Connection) -> dict[Origin, types.Tool]:
    server = connection.server
    tools = {tool.name: tool for tool in await connection.list_tools()}
    allowed = set(tools if server.allow is None else server.allow)
    if absent := sorted(allowed - tools.keys()):
        logger.warning("MCP server %r does not have these allowed tools: %s", server.name, ", ".join(absent))
    return {(server.name, name): tool for name, tool in tools.items() if name in allowed}


def _refuse_duplicates(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} {what} are named {name!r}. Give each a name of its own.")
