"""Tells work that was cancelled from work that ended. Tracers record only an `Exception`, which this is not."""

import sys

from otel_bridge.processors.model.steps import Call, Kind, Loss, Step, is_captured

_NAMES = {Kind.TOOL: "a tool", Kind.MODEL: "a model call", Kind.AGENT: "an agent"}


def cancellation_under_way() -> BaseException | None:
    """The CancelledError, KeyboardInterrupt or the like that is unwinding the caller's stack."""
    error = sys.exc_info()[1]
    return None if isinstance(error, Exception | GeneratorExit | SystemExit) else error


def mark_cancelled(step: Step) -> None:
    """Marks it as unfinished, unless it shows how it ended."""
    outcome = (item for item in step.output if not (step.kind is Kind.TOOL and isinstance(item, Call)))
    if step.kind in _NAMES and step.error is None and not any(map(is_captured, outcome)):
        step.note(Loss.INTERRUPTED, f"{_NAMES[step.kind]} was cancelled before it ended.")
