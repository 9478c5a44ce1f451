"""Records a Langflow flow that runs in this process, with no change to the flow. Needs the `langflow` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from otel_bridge.extras import require
from otel_bridge.processors.inprocess.collector import EvidenceCollector

require("lfx", "langflow")

from langchain_core.tracers.context import register_configure_hook  # noqa: E402

from otel_bridge.adapters.langchain import LangChainCallbackHandler  # noqa: E402

_NO_CALLS = "the Langflow flow called no model or tool through LangChain, and its other components are not seen."

# Components build their own configs, so there is no root config to add a handler to. LangChain adds this one to each.
_handler: ContextVar[LangChainCallbackHandler | None] = ContextVar("otel_bridge_langflow", default=None)
register_configure_hook(_handler, inheritable=True)


@contextmanager
def observe_langflow_run(observe: EvidenceCollector | None) -> Iterator[LangChainCallbackHandler]:
    """Records the model and tool calls of the flows that run inside the block. What it gives has `final_response`."""
    handler = LangChainCallbackHandler(observe)
    token = _handler.set(handler)
    try:
        yield handler
    finally:
        _handler.reset(token)
        if not handler.recorder.call_count:
            handler.recorder.gap(_NO_CALLS)
