"""The example in docs/evidence.md is what the bridge really does."""

import json
import re
from pathlib import Path

from tests.support.evidence import run_of
from tests.support.telemetry import Trace

PAGE = Path(__file__).parents[3] / "docs" / "evidence.md"


def test_the_spans_on_the_page_give_the_events_on_the_page():
    spans, expected = map(json.loads, re.findall(r"```json\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    trace = Trace()
    for start, attributes in enumerate(spans, 1):
        trace.span("step", start, start + 0.5, attributes)
    document, report = run_of(trace)
    assert report["status"] == "partial"
    for event, shown in zip(document["events"], expected, strict=True):
        assert shown.pop("attributes", {}).items() <= event["data"]["attributes"].items()
        assert shown.items() <= {"type": event["type"], **event["data"]}.items()
