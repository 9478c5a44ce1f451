"""What a model is offered, and what it gets back."""

import json
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class ToolboxError(Exception):
    """A server's tools could not be discovered."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    """A function that a model may call. `server` is None for a local function."""

    name: str
    description: str
    input_schema: dict[str, Any]
    server: str | None
    original_name: str


class ErrorType(str, Enum):
    """Why a call failed. The value is the span's `error.type`."""

    UNKNOWN_TOOL = "unknown_tool"
    INVALID_ARGUMENTS = "invalid_arguments"
    UNAVAILABLE = "unavailable"
    TOOL_ERROR = "tool_error"
    TIMEOUT = "timeout"
    CONNECTION_LOST = "connection_lost"
    INVALID_RESULT = "invalid_result"
    CANCELLED = "cancelled"
    NOT_RUN = "not_run"

    @property
    def outcome_unknown(self) -> bool:
        """The call went out and no usable answer came, so it may have taken effect."""
        return self in (self.TIMEOUT, self.CONNECTION_LOST, self.INVALID_RESULT, self.CANCELLED)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The tool's answer or, where `error` is set, what went wrong."""

    text: str = field(repr=False)
    error: ErrorType | None = None

    @classmethod
    def timed_out(cls, seconds: float) -> "ToolResult":
        return cls(f"No answer came within {seconds:g} seconds.", ErrorType.TIMEOUT)

    @property
    def output(self) -> str:
        """What to send to the model. Function outputs have no error flag, so an error says so in its text."""
        if self.error is None:
            return self.text
        error = {"type": self.error.value, "message": self.text}
        if self.error.outcome_unknown:
            error["outcome"] = "Unknown: the call may have taken effect. Check before calling it again."
        return json.dumps({"error": error}, ensure_ascii=False)
