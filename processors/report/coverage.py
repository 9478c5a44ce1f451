"""Judges how much of a run's content arrived, by any route, and writes the report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.assembly.gaps import INPUT_FIELD, OUTPUT_FIELD
from otel_bridge.processors.assembly.transcript import Transcript
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, Event, shorten, timestamp
from otel_bridge.processors.model.jsontext import load
from otel_bridge.processors.model.steps import Detail, Kind, Loss, Step, Topic
from otel_bridge.processors.reading.emitters import identify
from otel_bridge.processors.report.capture_report import (
    CaptureReport,
    CaptureStatus,
    Coverage,
    EmitterSeen,
    Finding,
    LabelValue,
    TimelineStep,
    TokenUsage,
    Verdict,
)
from otel_bridge.processors.report.catalogue import FINDINGS
from otel_bridge.processors.report.secret_flows import secret_flows

_CONTENT = ("system", "user", "assistant", "tool_arguments", "tool_results")
_LOSSES = (
    *(Loss.DROPPED_ATTRIBUTES.value, Loss.DROPPED_EVENTS.value, Loss.CUT_JSON.value, Loss.REFUSED.value),
    *(Loss.BY_REFERENCE.value, "cut_to_limits", "late_records"),
)
_READ_BY_A_DIALECT = (Kind.MODEL, Kind.TOOL, Kind.AGENT, Kind.FRAGMENT)
_TIMELINE_KINDS: dict[Kind, Literal["agent", "model", "tool"]] = {
    Kind.AGENT: "agent",
    Kind.MODEL: "model",
    Kind.TOOL: "tool",
}


def write_report(
    run_id: str, case_id: str, transcript: Transcript, findings: list[Finding], events: list[Event]
) -> CaptureReport:
    ran = [invocation for invocation in transcript.invocations if invocation.span]
    counts = {finding.id: finding.count for finding in findings}
    gaps = [finding for finding in findings if finding.is_gap]
    flows = secret_flows(events)
    models = transcript.models
    return CaptureReport(
        run_id=run_id,
        case_id=case_id,
        sealed=False,
        status=_status(transcript, findings),
        ended=not transcript.awaiting_parents and "no_telemetry" not in counts,
        semconv_repository="open-telemetry/semantic-conventions-genai",
        semconv_status="development",
        semconv_snapshot="2026-09-03",
        tool_spans=len(ran),
        tool_spans_with_arguments=sum(not invocation.call.missing for invocation in ran),
        tool_spans_with_result=sum(bool(invocation.answer and not invocation.answer.missing) for invocation in ran),
        inference_spans=len(models),
        inference_spans_with_output=sum(
            bool(node.step.output) and OUTPUT_FIELD not in transcript.missing.get(node, ()) for node in models
        ),
        agent_spans=len(transcript.agents),
        warning=" ".join(f"{gap.message} {gap.fix}".strip() for gap in gaps[:3]) or None,
        labels=_labels(transcript.steps),
        models=_names(node.step.model for node in models + transcript.agents),
        agents=_names(fact.node.agent for fact in transcript.facts if fact.node),
        emitters=_emitters(transcript),
        content=_coverage(transcript),
        losses={loss: counts.get(loss, 0) for loss in _LOSSES},
        redactions=dict(sorted(Counter(place.kind for flow in flows for place in flow.places).items())),
        secret_flows=flows,
        usage=TokenUsage(
            sum(node.step.input_tokens for node in models), sum(node.step.output_tokens for node in models)
        ),
        findings=findings,
        timeline=list(_timeline(transcript)),
    )


def _status(transcript: Transcript, findings: Sequence[Finding]) -> CaptureStatus:
    """About the assembled conversation's content alone, not about each span, nor whether the run has ended."""
    if not transcript.models and not transcript.tools:
        return "unknown"
    facts = [fact for fact in transcript.facts if fact.node]
    is_lowered = any(finding.is_gap and FINDINGS[finding.id].lowers_status for finding in findings)
    if not is_lowered and not transcript.lacks:
        return "captured"
    has_some = any(_content_of(fact) and not fact.missing for fact in facts)
    return "partial" if has_some or any(record.is_gap for record in transcript.unread) else "missing"


def _content_of(fact: Fact) -> str | None:
    if fact.type == "message":
        return "tool_results" if fact.data["role"] == "tool" else str(fact.data["role"])
    return {"tool.call": "tool_arguments", "tool.result": "tool_results"}.get(fact.type)


def _labels(steps: list[Step]) -> dict[str, LabelValue]:
    """Where records disagree on a label, the earliest holds."""
    labels: dict[str, str] = {}
    for step in steps:
        for item in step.details:
            if isinstance(item, Detail) and item.topic is Topic.LABEL:
                labels.setdefault(item.name, item.value)
    return {name: load(value) for name, value in sorted(labels.items())}


def _names(names: Iterable[str]) -> list[str]:
    return [shorten(name, MAX_NAME_CHARS) for name in dict.fromkeys(names) if name]


def _emitters(transcript: Transcript) -> list[EmitterSeen]:
    seen = Counter(
        (step.emitter, step.version, step.dialect) for step in transcript.steps if step.kind in _READ_BY_A_DIALECT
    )
    return [
        EmitterSeen(identify(scope, version, dialect).name, scope, version or None, dialect, count)
        for (scope, version, dialect), count in sorted(seen.items())
    ]


def _coverage(transcript: Transcript) -> dict[str, Coverage]:
    tally = {content: {"captured": 0, "recovered": 0, "missing": 0} for content in _CONTENT}
    for fact in transcript.facts:
        if content := _content_of(fact):
            is_recovered = otel.FROM_HISTORY in fact.attributes or otel.ARGUMENTS_FROM_HISTORY in fact.attributes
            tally[content]["missing" if fact.missing else "recovered" if is_recovered else "captured"] += 1
    for missing in transcript.missing.values():
        tally["user"]["missing"] += INPUT_FIELD in missing
        tally["system"]["missing"] += INPUT_FIELD in missing and not tally["system"]["captured"]
        tally["assistant"]["missing"] += OUTPUT_FIELD in missing
    return {content: Coverage(_verdict(**counts), **counts) for content, counts in tally.items()}


def _verdict(captured: int, recovered: int, missing: int) -> Verdict:
    if missing:
        return "partial" if captured or recovered else "missing"
    return "recovered" if recovered else "captured" if captured else "none"


def _timeline(transcript: Transcript) -> Iterator[TimelineStep]:
    names = {invocation.span: invocation.call.data["name"] for invocation in transcript.invocations}
    nodes = sorted(transcript.agents + transcript.models + transcript.tools, key=lambda node: node.start_ns)
    for node in nodes:
        step = node.step
        name = names.get(node) or (step.model if step.kind is Kind.MODEL else "") or step.name
        yield TimelineStep(
            kind=_TIMELINE_KINDS[step.kind],
            name=shorten(name, MAX_NAME_CHARS),
            agent=shorten(node.agent, MAX_NAME_CHARS) or None,
            span_id=step.span_id,
            started_at=timestamp(node.start_ns),
            duration_ms=round((node.end_ns - node.start_ns) / 1e6, 3),
            failed=step.error is not None,
            start_ms=round((node.start_ns - nodes[0].start_ns) / 1e6, 3),
        )
