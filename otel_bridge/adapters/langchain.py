"""Records a LangChain run through its callbacks. Needs the `langchain` extra."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from otel_bridge.adapters.langgraph import Interrupts, messages_in
from otel_bridge.adapters.recording import Adapter, Recorder, returned, usage_of
from otel_bridge.extras import require
from otel_bridge.processors.assembly.answer import spoken_text
from otel_bridge.processors.inprocess.collector import EvidenceCollector, described
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Call, Item, Kind, Result
from otel_bridge.processors.reading.payloads import (
    closing_text,
    make_call,
    make_text,
    read_choices,
    read_messages,
    text_of,
)

require("langchain_core", "langchain")

from langchain_core.callbacks import BaseCallbackHandler  # noqa: E402
from langchain_core.messages import BaseMessage  # noqa: E402
from langchain_core.outputs import LLMResult  # noqa: E402

_TOO_DEEP = (
    "the LangChain handler is attached below the root of the run, so it saw only a part. "
    "Pass it in the callbacks of the outermost call's config."
)


class LangChainCallbackHandler(Adapter, BaseCallbackHandler):
    """Goes in the `callbacks` of the root config, for one run. LangChain may call it on any thread; it never raises."""

    # Under asyncio, LangChain would otherwise hand each callback to a thread pool.
    run_inline = True

    def __init__(
        self,
        observe: EvidenceCollector | None = None,
        *,
        collector: EvidenceCollector | None = None,
        source: str | None = None,
        call_id_prefix: str = "",
    ) -> None:
        """With `call_id_prefix`, a call's id is that and the model's id for it, or else LangChain's run id."""
        super().__init__(Recorder(observe or collector, "langchain", source, call_id_prefix))
        self._names_calls = bool(call_id_prefix)
        self._interrupts = Interrupts(self.recorder.observe)
        # How many calls had begun when each running root did.
        self._roots: dict[UUID, int] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self._begin(run_id, Kind.OTHER, kwargs)
            if kwargs.get("parent_run_id") is None:
                self._roots[run_id] = self.recorder.call_count
                self.recorder.amend(run_id, input=read_messages(_conversation(inputs)))

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self._end_chain(run_id, _answer(outputs) if run_id in self._roots else (), None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self._end_chain(run_id, (), None if self._is_control_flow(error, {}) else described(error))

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        with self.recorder.guard():
            self._begin_model(run_id, messages, kwargs)

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self._begin_model(run_id, prompts, kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self.recorder.end(run_id, **_reply(response))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            # A stream that broke comes with what it had given.
            partial = _reply(kwargs["response"]) if kwargs.get("response") else {}
            self.recorder.end(run_id, error=described(error), **partial)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            name = (serialized or {}).get("name") or kwargs.get("name")
            arguments = input_str if kwargs.get("inputs") is None else kwargs["inputs"]
            call_id = kwargs.get("tool_call_id") or (run_id if self._names_calls else None)
            call = make_call(*json_value([call_id, name, arguments]))
            self._begin(run_id, Kind.TOOL, kwargs | {"name": name}, output=(call,))

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self.recorder.end(run_id, _result(output, self._call_id(run_id)))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            if self._is_control_flow(error, {"otel.call_id": self._call_id(run_id)}):
                # It has no result yet: LangGraph runs it again from its start, or has another node answer.
                self.recorder.end(run_id, kind=Kind.OTHER, output=())
            else:
                self.recorder.end(run_id, error=described(error))

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **kwargs: Any) -> None:
        with self.recorder.guard():
            self._begin(run_id, Kind.OTHER, kwargs)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self.recorder.end(run_id)

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self.recorder.end(run_id, error=described(error))

    def _begin(self, run_id: UUID, kind: Kind, kwargs: Mapping[str, Any], **fields: Any) -> None:
        parent = kwargs.get("parent_run_id")
        if parent is not None and not self.recorder.knows(parent):
            self.recorder.gap(_TOO_DEEP)
        agent = text_of((kwargs.get("metadata") or {}).get("lc_agent_name"))
        self.recorder.begin(run_id, parent, kind, name=text_of(kwargs.get("name")), agent=agent, **fields)

    def _begin_model(self, run_id: UUID, prompt: object, kwargs: Mapping[str, Any]) -> None:
        model = text_of((kwargs.get("metadata") or {}).get("ls_model_name"))
        self._begin(run_id, Kind.MODEL, kwargs, model=model, input=read_messages(json_value(prompt)))

    def _end_chain(self, run_id: UUID, answer: tuple[Item, ...], error: str | None) -> None:
        """A root that called something or answered is the agent. Other chains only link their children."""
        has_called = self._roots.pop(run_id, self.recorder.call_count) < self.recorder.call_count
        if (answer or has_called) and (root := self.recorder.running(run_id)):
            # By its name, assembly knows it from an instrumentor's span of the same agent.
            self.recorder.end(run_id, kind=Kind.AGENT, agent=root.agent or root.name, output=answer, error=error)
        else:
            self.recorder.end(run_id, input=(), error=error)

    def _call_id(self, run_id: UUID) -> str:
        step = self.recorder.running(run_id)
        return next((item.id for item in step.output if isinstance(item, Call)), "") if step else ""

    def _is_control_flow(self, error: BaseException, attributes: dict[str, Any]) -> bool:
        """LangGraph raises to pause a graph, or to steer its parent. Neither is a failure."""
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if "GraphInterrupt" in kinds:
            self._interrupts.record(error.args[0], attributes)
        return "GraphBubbleUp" in kinds


class AsyncLangChainCallbackHandler(LangChainCallbackHandler):
    """For `ainvoke` and `astream`. Its callbacks wait for nothing, so they run on the event loop, in order."""


def _conversation(state: object) -> list[Any]:
    return messages_in(state.get("messages"), is_channel=True) if isinstance(state, Mapping) else messages_in(state)


def _answer(outputs: object) -> tuple[Item, ...]:
    """A graph's last message, or an AgentExecutor's `output`."""
    if isinstance(outputs, Mapping) and isinstance(outputs.get("output"), str):
        return make_text("assistant", json_value(outputs["output"]))
    last = _conversation(outputs)[-1:]
    return make_text("assistant", spoken_text(read_messages(last))) if closing_text(last) else ()


def _reply(response: LLMResult) -> dict[str, Any]:
    replies = [getattr(choice, "message", choice.text) for batch in response.generations for choice in batch]
    first = replies[0] if replies else None
    response_id = getattr(first, "response_metadata", {}).get("id")
    usage = getattr(first, "usage_metadata", None) or (response.llm_output or {}).get("token_usage")
    return {"output": read_choices(json_value(replies)), "response_id": text_of(response_id), **usage_of(usage)}


def _result(output: object, call_id: str) -> Result:
    """What the model is shown: the ToolMessage, which may be inside a LangGraph Command."""
    update = getattr(output, "update", None)
    messages = _conversation(update if isinstance(update, Mapping) else output)
    results = (item for item in reversed(read_messages(messages)) if isinstance(item, Result) and item.id == call_id)
    return next(results, None) or returned(output)
