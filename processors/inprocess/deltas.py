"""Redacts streamed text as a whole, since a secret that is split over two deltas matches no rule in either."""

from collections.abc import Callable

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.steps import Kind, ManualEvent, Step

_DELTA = "message.delta"
_ENDS_A_STREAM = ("message", "tool.call", "tool.result")

_Delta = tuple[Step, dict[str, Json]]


class Deltas:
    """A stream is the deltas of one role and source, with no whole message, call or result between them."""

    def __init__(self) -> None:
        self.count = 0
        self._streams: list[list[_Delta]] = []
        self._open: dict[tuple[str, str], list[_Delta]] = {}

    def hold(self, step: Step) -> bool:
        """Shown every step of the run. Returns whether it is a delta, which is then kept here."""
        if step.kind is not Kind.MANUAL or not isinstance(event := step.output[0], ManualEvent):
            return False
        if event.type in _ENDS_A_STREAM:
            self._open.clear()
        if event.type != _DELTA:
            return False
        data = load(event.data)
        if not (stream := self._open.setdefault((step.emitter, data["role"]), [])):
            self._streams.append(stream)
        stream.append((step, data))
        self.count += 1
        return True

    def redacted(self, redact: Callable[[Json], Json]) -> list[Step]:
        """The deltas from a stream's first secret to its last become one. The others stay as they came."""
        steps = []
        for stream in self._streams:
            pieces = _cut_like([data["delta"] for _, data in stream], redact)
            for (step, data), piece in zip(stream, pieces, strict=True):
                if piece:
                    safe = dump(data | {"delta": piece, "attributes": redact(data["attributes"])})
                    steps.append(replace(step, emitter=redact(step.emitter), output=(ManualEvent(_DELTA, safe),)))
        return steps


def _cut_like(pieces: list[str], redact: Callable[[Json], Json]) -> list[str]:
    """The redacted whole, in as many pieces. Those that were merged into an earlier one are empty."""
    whole = redact("".join(pieces))
    first, last, start, end = 0, len(pieces) - 1, 0, len(whole)
    while first < last and whole.startswith(pieces[first], start):
        start, first = start + len(pieces[first]), first + 1
    while first < last and whole.endswith(pieces[last], start, end):
        end, last = end - len(pieces[last]), last - 1
    return [*pieces[:first], whole[start:end], *[""] * (last - first), *pieces[last + 1 :]]
