"""CSV, with a row for each event."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from otel_bridge.display.event_parts import agent_of, bodies_of, role_of, title_of
from otel_bridge.export.turns import remarks_on, visible
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.run_evidence import Evidence

_OF_RUN = ("run_id", "case_id", "models", "labels", "gaps")
_OF_EVENT = ("sequence", "occurred_at", "type", "kind", "agent", "name", "call_id", "notes", "content")
# What a spreadsheet takes for a formula, in the wide forms of East Asian input too. A cell that starts with the
# guard gets one as well, so that taking one off always gives the text back.
_FORMULA = re.compile("\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20]|['\t\r\n]")


def heading_row() -> bytes:
    return _encoded([_OF_RUN + _OF_EVENT])


def event_rows(evidence: Evidence) -> bytes:
    gaps = " ".join(dict.fromkeys(gap.id for gap in evidence.gaps))
    of_run = evidence.run_id, evidence.case_id, ", ".join(evidence.models), evidence.labels or "", gaps
    return _encoded((*of_run, *_cells(event)) for event in evidence.events)


def _cells(event: Event) -> Iterator[Json]:
    yield from (event["sequence"], event["occurred_at"], event["type"], role_of(event), agent_of(event))
    yield from (title_of(event), event["data"].get("call_id", ""), "; ".join(remarks_on(event)))
    yield "\n".join(f"{caption}: {visible(body)}" if caption else visible(body) for caption, body in bodies_of(event))


def _encoded(rows: Iterable[Iterable[Json]]) -> bytes:
    text = io.StringIO()
    # Unquoted, a semicolon would start a new cell where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: Json) -> str:
    text = visible(value)
    return f"'{text}" if _FORMULA.match(text) else text
