"""The formats of `otel-bridge export`. Each takes one run at a time, so memory stays flat."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from otel_bridge.export.atif import trajectory_of
from otel_bridge.export.chat import chat_messages, identity_of
from otel_bridge.export.rows import event_rows, heading_row
from otel_bridge.questions.run_evidence import Evidence


class ExportFormat(NamedTuple):
    suffix: str
    media_type: str
    encode: Callable[[Evidence], bytes]
    heading: bytes = b""
    # Its readers take a folder with a file for each run.
    is_folder: bool = False

    def stream(self, runs: Iterable[Evidence]) -> Iterator[bytes]:
        """All runs as one file."""
        yield self.heading
        yield from map(self.encode, runs)


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def _transcript_line(evidence: Evidence) -> bytes:
    return _line(identity_of(evidence) | {"messages": chat_messages(evidence)})


FORMATS = {
    "evidence": ExportFormat(".jsonl", "application/jsonl", lambda evidence: _line(evidence.document)),
    "messages": ExportFormat(".jsonl", "application/jsonl", _transcript_line),
    "atif": ExportFormat(".json", "application/json", lambda evidence: _line(trajectory_of(evidence)), is_folder=True),
    "csv": ExportFormat(".csv", "text/csv; charset=utf-8", event_rows, heading_row()),
}
