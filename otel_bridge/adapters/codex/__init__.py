"""Evidence from OpenAI's Codex, through its app-server. Needs the `codex` program, and no extra."""

from otel_bridge.adapters.codex.client import CodexError, run_codex
from otel_bridge.adapters.codex.notifications import observe_codex_notification
from otel_bridge.config.codex_section import CodexSettings

__all__ = ["CodexError", "CodexSettings", "observe_codex_notification", "run_codex"]
