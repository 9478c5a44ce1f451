"""Redacts streamed text as a whole, since a secret that is split over two deltas matches no rule in either."""

from collections.abc import Callable

from msgspec.structs import replace

from otel_bridge.processors.masking.streams import cut_like, may_go_on
from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.steps import Kind, ManualEvent, Step

_DELTA = "message.delta"
_INTERRUPTIONS = ("tool.call", "tool.result")

_Delta = tuple[Step, dict[str, Json]]


class Deltas:
    """A stream is the deltas of one role and source, up to a whole message of that role.

    Calls and results can fall into the middle of a stream. They end it only if a new sentence follows them.
    """

    def __init__(self) -> None:
        self.count = 0
        self._streams: list[list[_Delta]] = []
        self._open: dict[tuple[str, str], list[_Delta]] = {}
        self._interrupted: set[tuple[str, str]] = set()

    def hold(self, step: Step) -> bool:
        """Shown every step of the run. Returns whether it is a delta, which is then kept here."""
        if step.kind is not Kind.MANUAL or not isinstance(event := step.output[0], ManualEvent):
            return False
        if event.type in _INTERRUPTIONS:
            self._interrupted.update(self._open)
        if event.type == "message" and self._open:
            self._open.pop((step.emitter, load(event.data)["role"]), None)
        if event.type != _DELTA:
            return False
        data = load(event.data)
        if (key := (step.emitter, data["role"])) in self._interrupted and not may_go_on(data["delta"]):
            self._open.pop(key, None)
        self._interrupted.discard(key)
        if not (stream := self._open.setdefault(key, [])):
            self._streams.append(stream)
        stream.append((step, data))
        self.count += 1
        return True

    def redacted(self, redact: Callable[[Json], Json]) -> list[Step]:
        """A secret's placeholder stands in the delta where it began, and deltas that lay inside it are left out."""
        steps = []
        for stream in self._streams:
            chunks = [data["delta"] for _, data in stream]
            pieces = cut_like(chunks, redact("".join(chunks)))
            for (step, data), piece in zip(stream, pieces, strict=True):
                if piece:
                    safe = dump(data | {"delta": piece, "attributes": redact(data["attributes"])})
                    steps.append(replace(step, emitter=redact(step.emitter), output=(ManualEvent(_DELTA, safe),)))
        return steps
