"""Ways for an agent's own process to give evidence. An adapter's framework is loaded when its name is first used."""

from typing import TYPE_CHECKING

from otel_bridge.extras import on_first_use

if TYPE_CHECKING:
    from otel_bridge.adapters.langchain import AsyncLangChainCallbackHandler, LangChainCallbackHandler
    from otel_bridge.adapters.langgraph import LangGraphObserver
    from otel_bridge.adapters.openai_agents import OpenAIAgentsTracingProcessor, observe_openai_agents_run
    from otel_bridge.adapters.otel import ContentCaptureProbe, OTelGenAISpanProcessor

__all__ = [
    "AsyncLangChainCallbackHandler",
    "ContentCaptureProbe",
    "LangChainCallbackHandler",
    "LangGraphObserver",
    "OTelGenAISpanProcessor",
    "OpenAIAgentsTracingProcessor",
    "observe_openai_agents_run",
]

_MODULES = {
    "AsyncLangChainCallbackHandler": "langchain",
    "ContentCaptureProbe": "otel",
    "LangChainCallbackHandler": "langchain",
    "LangGraphObserver": "langgraph",
    "OTelGenAISpanProcessor": "otel",
    "OpenAIAgentsTracingProcessor": "openai_agents",
    "observe_openai_agents_run": "openai_agents",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(__name__, _MODULES)
