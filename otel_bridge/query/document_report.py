"""A report of an evidence document alone. Of the telemetry behind it, a document tells only the gaps."""

from collections import Counter

import msgspec

from otel_bridge.display.event_parts import bodies_of, lacks
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.report.capture_report import CaptureStatus, Finding
from otel_bridge.processors.report.catalogue import FINDINGS
from otel_bridge.processors.report.secret_flows import secret_flows
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.seen import Gap

_DOCUMENT_ALONE = (
    "This is read from a document alone. It has no labels, emitters, tokens or times of steps, and can't tell whether "
    "records came after it was written."
)
_WHERE_TO_ASK = "Ask the store or the server that it came from."
_NOTHING_SEEN = {"no_telemetry", "no_genai_spans"}
_NOT_ENDED = {"no_telemetry", "run_not_ended"}
_CONTENT_TYPES = ("message", "message.delta", "tool.call", "tool.result")


def report_of(document: dict[str, Json]) -> dict[str, Json]:
    """With the keys of a capture report. One that a document can't fill is absent, null or empty."""
    evidence = Evidence(document)
    gaps, flows = evidence.gaps, secret_flows(evidence.events)
    findings = [Finding(gap.id, "gap", gap.message, "", {}, None, 1, []) for gap in gaps]
    findings.append(Finding("document_alone", "notice", _DOCUMENT_ALONE, _WHERE_TO_ASK, {}, None, 1, []))
    return {
        "run_id": evidence.run_id,
        "case_id": evidence.case_id,
        "sealed": None,
        "status": _status(evidence.events, gaps),
        "ended": not any(gap.id in _NOT_ENDED for gap in gaps),
        "models": evidence.models,
        "agents": evidence.agents,
        "emitters": [],
        "content": {},
        "losses": {"cut_to_limits": sum(gap.id == "cut_to_limits" for gap in gaps)},
        "redactions": dict(sorted(Counter(place.kind for flow in flows for place in flow.places).items())),
        "secret_flows": msgspec.to_builtins(flows),
        "usage": {},
        "findings": msgspec.to_builtins(findings),
        "timeline": [],
    }


def _status(events: list[Event], gaps: list[Gap]) -> CaptureStatus:
    if any(gap.id in _NOTHING_SEEN for gap in gaps):
        return "unknown"
    # Another maker's gap may be of any kind.
    is_lowered = any(gap.id not in FINDINGS or FINDINGS[gap.id].lowers_status for gap in gaps)
    if not is_lowered and not any(map(lacks, events)):
        return "captured"
    has_some = any(event["type"] in _CONTENT_TYPES and not lacks(event) and bodies_of(event) for event in events)
    return "partial" if has_some else "missing"
