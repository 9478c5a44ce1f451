"""Python functions as tools."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, cast

import anyio
from pydantic import TypeAdapter, validate_call
from pydantic_core import to_json

from otel_bridge.toolbox.function_names import MAX_NAME_CHARS, is_legal
from otel_bridge.toolbox.tools import ErrorType, Tool, ToolResult


class LocalFunction:
    """The signature gives the schema, and the docstring the description."""

    def __init__(self, function: Callable[..., Any]) -> None:
        name = getattr(function, "__name__", "")
        if not is_legal(name):
            raise ValueError(
                f"A function's name must be 1 to {MAX_NAME_CHARS} ASCII letters, digits or underscores, not {name!r}."
            )
        schema = TypeAdapter(cast(Any, function)).json_schema()
        if schema.get("type") != "object":
            raise ValueError(f"{name} must take all its arguments by keyword.")
        description = inspect.getdoc(function) or ""
        self.tool = Tool(name=name, description=description, input_schema=schema, server=None, original_name=name)
        self._function = validate_call(function)

    async def call(self, arguments: dict[str, Any], timeout_seconds: float) -> ToolResult:
        with anyio.move_on_after(timeout_seconds):
            try:
                if inspect.iscoroutinefunction(self._function):
                    value = await self._function(**arguments)
                else:
                    value = await asyncio.to_thread(self._function, **arguments)
                    # A plain decorator around a coroutine function hides what it is.
                    value = await value if inspect.isawaitable(value) else value
            except Exception as error:
                return ToolResult(f"{type(error).__name__}: {error}", ErrorType.TOOL_ERROR)
            return _result(value)
        return ToolResult.timed_out(timeout_seconds)


def _result(value: object) -> ToolResult:
    try:
        return ToolResult(value if isinstance(value, str) else to_json(value, fallback=str).decode())
    except ValueError:
        return ToolResult("The function returned a value that has no JSON form.", ErrorType.INVALID_RESULT)
