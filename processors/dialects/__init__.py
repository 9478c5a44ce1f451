"""One module a dialect. To add one, write the module and list it in DIALECTS.

A dialect has:

    NAME     its name in reports
    MARKERS  attribute keys and event names, any one of which says that a record may be in it
    read(record, step, histories)
             fills in what the step still lacks, and leaves alone what an earlier dialect found

Dialects mix within a span, so each one whose marker is present reads it, in the order listed. A reader sets
`step.kind` only for a real model call, tool call or agent; it reports what is absent and never makes it up.
Items are raw here, and redacted afterwards.
"""

from typing import Protocol

from otel_bridge.processors.dialects import genai, genai_events
from otel_bridge.processors.observations import Step
from otel_bridge.processors.payloads import Histories
from otel_bridge.processors.records import Record


class Dialect(Protocol):
    NAME: str
    MARKERS: frozenset[str]

    def read(self, record: Record, step: Step, histories: Histories) -> None: ...


DIALECTS: tuple[Dialect, ...] = (genai, genai_events)
