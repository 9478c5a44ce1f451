"""Ways for an agent's own process to give evidence. Importing this package loads no framework."""

from otel_bridge.adapters.langgraph import LangGraphObserver

__all__ = ["LangGraphObserver"]
