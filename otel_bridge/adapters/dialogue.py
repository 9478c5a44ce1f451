"""Steps for a framework that shows the messages of a conversation, and not the model calls behind them."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from otel_bridge.adapters.recording import Recorder
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import Json, dump
from otel_bridge.processors.model.steps import Call, Detail, Item, Kind, Result, Text, Topic

Marks = Mapping[str, Json]


class Dialogue:
    """Each reply becomes a model call whose input is the conversation so far, and each result a tool's run.

    `marks` are attributes for the events. `fields` are a Step's, such as its times. Not thread-safe.
    """

    def __init__(self, recorder: Recorder, name: str = "") -> None:
        self.history: list[Item] = []
        self._recorder, self._conversation = recorder, zlib.crc32(name.encode())
        # A reply was begun when its input was whole.
        self._began_ns = self._shown_ns = recorder.tick()

    def told(self, text: Text, marks: Marks) -> None:
        """What the model is told is recorded at once, since no reply may follow. With the reply, it appears once."""
        if text.text:
            self._recorder.observe.message(text.role, text.text, **marks, **{otel.PART: text.kind} if text.kind else {})
            self._show(text)

    def replied(self, reply: Iterable[Item], marks: Marks, **fields: Any) -> None:
        output = tuple(reply)
        self._model_call(output, marks, **fields)
        self._show(*output)

    def rewritten(self, history: Iterable[Item], marks: Marks) -> None:
        """The conversation now reads so. Assembly finds what was put in or changed."""
        self.history = []
        self._show(*history)
        self._model_call((Text("assistant", ""),), marks)

    def running(self, call: Call, marks: Marks, **fields: Any) -> None:
        key = (self, call.id)
        self._recorder.begin(
            key, None, Kind.TOOL, is_heard_later=True, output=(call,), details=_attributes(marks), **fields
        )

    def answered(self, result: Result, marks: Marks, *, is_shown: bool = True) -> None:
        """Ends the running call of that id. The model is shown the result, unless a tool made the call."""
        self._recorder.end((self, result.id), result, details=_attributes(marks))
        if is_shown:
            self._show(result)

    def conclude(self, answer: str) -> None:
        """Says which reply was the outermost agent's, where another has spoken since."""
        self._recorder.begin(key := object(), None, Kind.AGENT, start_ns=self._began_ns)
        self._recorder.end(key, output=(Text("assistant", answer),))

    def _show(self, *items: Item) -> None:
        self.history += items
        self._shown_ns = self._recorder.tick()

    def _model_call(self, output: tuple[Item, ...], marks: Marks, **fields: Any) -> None:
        key, history = object(), tuple(self.history)
        self._recorder.begin(
            key,
            None,
            Kind.MODEL,
            is_heard_later=True,
            start_ns=self._shown_ns,
            input=history,
            conversation=self._conversation,
        )
        self._recorder.end(key, None, output=output, details=_attributes(marks), **fields)


def _attributes(marks: Marks) -> tuple[Item, ...]:
    return tuple(Detail(Topic.ATTRIBUTE, name, dump(value)) for name, value in marks.items())
