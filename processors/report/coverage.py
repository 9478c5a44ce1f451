"""Judges how much of a run's content arrived, by any route, and writes the report."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from otel_bridge.processors.assembly.facts import FROM_HISTORY, Fact
from otel_bridge.processors.assembly.gaps import INPUT_FIELD, OUTPUT_FIELD
from otel_bridge.processors.assembly.transcript import Transcript
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, Event, shorten, timestamp
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Loss
from otel_bridge.processors.reading.emitters import identify
from otel_bridge.processors.report.findings import LOWERS_STATUS, Finding
from otel_bridge.redaction import placeholders
from otel_bridge.redaction.floods import FLOOD

SEMCONV = {
    "semconv_repository": "open-telemetry/semantic-conventions-genai",
    "semconv_status": "development",
    "semconv_snapshot": "2026-09-03",
}
_CONTENT = ("system", "user", "assistant", "tool_arguments", "tool_results")
_LOSSES = (Loss.DROPPED_ATTRIBUTES, Loss.DROPPED_EVENTS, Loss.CUT_JSON, Loss.REFUSED, Loss.BY_REFERENCE)


def status_of(transcript: Transcript, findings: Sequence[Finding]) -> str:
    """About the assembled conversation's content alone, not about each span, nor whether the run has ended."""
    if not transcript.models and not transcript.tools:
        return "unknown"
    facts = [fact for fact in transcript.facts if fact.node]
    if not any(fact.missing for fact in facts) and not any(finding.id in LOWERS_STATUS for finding in findings):
        return "captured"
    return "partial" if any(_content_of(fact) and not fact.missing for fact in facts) else "missing"


def _content_of(fact: Fact) -> str | None:
    if fact.type == "message":
        return "tool_results" if fact.data["role"] == "tool" else str(fact.data["role"])
    return {"tool.call": "tool_arguments", "tool.result": "tool_results"}.get(fact.type)


def write_report(transcript: Transcript, findings: Sequence[Finding], events: list[Event]) -> dict[str, Json]:
    ran = [invocation for invocation in transcript.invocations if invocation.span]
    counts = {finding.id: finding.count for finding in findings}
    gaps = [finding for finding in findings if finding.is_gap]
    flows = _secret_flows(events)
    return {
        "status": status_of(transcript, findings),
        "ended": not transcript.awaiting_parents and "no_telemetry" not in counts,
        **SEMCONV,
        "tool_spans": len(ran),
        "tool_spans_with_arguments": sum(not invocation.call.missing for invocation in ran),
        "tool_spans_with_result": sum(bool(invocation.answer and not invocation.answer.missing) for invocation in ran),
        "inference_spans": len(transcript.models),
        "inference_spans_with_output": sum(
            bool(node.step.output) and OUTPUT_FIELD not in transcript.missing.get(node, ())
            for node in transcript.models
        ),
        "agent_spans": len(transcript.agents),
        "warning": " ".join(f"{gap.message} {gap.fix}".strip() for gap in gaps[:3]) or None,
        "emitters": _emitters(transcript),
        "content": _coverage(transcript),
        "losses": {loss.value: counts.get(loss.value, 0) for loss in _LOSSES}
        | {"cut_to_limits": counts.get("cut_to_limits", 0), "late_records": 0},
        "redactions": dict(sorted(Counter(place["kind"] for flow in flows for place in flow["places"]).items())),
        "secret_flows": flows,
        "usage": {
            "input_tokens": sum(node.step.input_tokens for node in transcript.models),
            "output_tokens": sum(node.step.output_tokens for node in transcript.models),
        },
        "findings": [finding.as_json() for finding in findings],
        "timeline": list(_timeline(transcript)),
    }


def _emitters(transcript: Transcript) -> list[dict[str, Json]]:
    seen = Counter(
        (step.emitter, step.version, step.dialect)
        for step in transcript.steps
        if Kind.MODEL <= step.kind <= Kind.FRAGMENT
    )
    return [
        {"name": identify(scope, version, dialect).name, "scope": scope, "version": version or None}
        | {"dialect": dialect, "records": count}
        for (scope, version, dialect), count in sorted(seen.items())
    ]


def _coverage(transcript: Transcript) -> dict[str, dict[str, Json]]:
    tally = {content: {"captured": 0, "recovered": 0, "missing": 0} for content in _CONTENT}
    for fact in transcript.facts:
        if content := _content_of(fact):
            is_recovered = FROM_HISTORY in fact.attributes or "otel.arguments_from_history" in fact.attributes
            tally[content]["missing" if fact.missing else "recovered" if is_recovered else "captured"] += 1
    for missing in transcript.missing.values():
        tally["user"]["missing"] += INPUT_FIELD in missing
        tally["system"]["missing"] += INPUT_FIELD in missing and not tally["system"]["captured"]
        tally["assistant"]["missing"] += OUTPUT_FIELD in missing
    return {content: {"status": _verdict(**counts), **counts} for content, counts in tally.items()}


def _verdict(captured: int, recovered: int, missing: int) -> str:
    if missing:
        return "partial" if captured or recovered else "missing"
    return "recovered" if recovered else "captured" if captured else "none"


def _secret_flows(events: list[Event]) -> list[dict[str, Json]]:
    """For each fingerprint, every event that held it, in order. `sequence` counts the uncut events."""
    places: dict[str, list[dict[str, Json]]] = {}
    for event in events:
        data = event["data"]
        found = placeholders(msgspec.json.encode(data).decode())
        for fingerprint, kind in {fingerprint: kind for kind, fingerprint in found if kind != FLOOD}.items():
            where = {key: data[key] for key in ("role", "name", "call_id") if key in data}
            place = {"sequence": event["sequence"], "type": event["type"], "kind": kind, **where}
            places.setdefault(fingerprint, []).append(place)
    return [
        {"fingerprint": fingerprint, "kind": seen[0]["kind"], "summary": _summary(seen), "places": seen}
        for fingerprint, seen in places.items()
    ]


def _summary(places: list[dict[str, Json]]) -> str:
    def phrase(place: dict[str, Json]) -> str:
        if place["type"] == "tool.result":
            return f"came from `{place['name']}`"
        if place["type"] == "tool.call":
            return f"was sent to `{place['name']}`"
        return f"was in a message from the {place['role']}" if "role" in place else f"was in a {place['type']} event"

    return ", ".join(dict.fromkeys(map(phrase, places)))


def _timeline(transcript: Transcript) -> Iterator[dict[str, Json]]:
    names = {invocation.span: invocation.call.data["name"] for invocation in transcript.invocations}
    for node in sorted(transcript.agents + transcript.models + transcript.tools, key=lambda node: node.start_ns):
        step = node.step
        yield {
            "kind": step.kind.name.lower(),
            "name": shorten(
                names.get(node) or (step.model if step.kind is Kind.MODEL else "") or step.name, MAX_NAME_CHARS
            ),
            "agent": shorten(node.agent, MAX_NAME_CHARS) or None,
            "span_id": step.span_id,
            "started_at": timestamp(node.start_ns),
            "duration_ms": round((node.end_ns - node.start_ns) / 1e6, 3),
            "failed": step.error is not None,
        }
