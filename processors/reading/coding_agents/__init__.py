"""Ready-made coding agents, one module each. Their telemetry differs from a library's in three ways.

A session is the run, whatever the traces. One call is told in several records, each of which becomes a step with a
`Piece`, for assembly to join. And most records are bookkeeping, so of what a reader leaves, only words are kept.

Each is a dialect, found by its instrumentation scope, and the only one that reads that scope. It also has:

    session_of(record)  the id of the record's session, or ""
    STORED_BY_TRACE     a trace holds a whole prompt, so its records are kept together, and it may be a caller's trace
    KEEPS_BARE_SPANS    its other spans are few, and link its calls; otherwise they are its internals, and are dropped
"""

from functools import lru_cache
from typing import Protocol

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.reading.coding_agents import claude_code, codex_cli, gemini_cli, opencode, qwen_code
from otel_bridge.processors.reading.dialects import Dialect


class CodingAgent(Dialect, Protocol):
    STORED_BY_TRACE: bool
    KEEPS_BARE_SPANS: bool

    def session_of(self, record: Record) -> str: ...


CODING_AGENTS: tuple[CodingAgent, ...] = (claude_code, codex_cli, gemini_cli, opencode, qwen_code)


@lru_cache(maxsize=256)
def coding_agent_of(scope: str) -> CodingAgent | None:
    # Each of Codex's programs sends its spans under its own name.
    if scope.startswith(codex_cli.SCOPE_STARTS):
        return codex_cli
    return next((agent for agent in CODING_AGENTS if scope in agent.MARKERS), None)
