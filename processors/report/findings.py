"""Finds each gap in a run's telemetry, with the spans that it concerns."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from otel_bridge.processors.assembly.transcript import Transcript
from otel_bridge.processors.masking.trails import HiddenArgument, hidden_arguments
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, Event, shorten
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Loss, Step
from otel_bridge.processors.reading.emitters import Emitter, identify
from otel_bridge.processors.report.capture_report import Finding
from otel_bridge.processors.report.catalogue import CONTENT_OFF, FINDINGS, RAISED_LIMITS, finding, span_list
from otel_bridge.redaction.placeholder import FLOOD

__all__ = ["CONTENT_OFF", "RAISED_LIMITS"]  # TEMPORARY
_MAX_EMITTERS = 20
_MASK = b"[redacted:"
_FLOOD = _MASK + f"{FLOOD}:".encode()
# These already say why no call was seen.
_SAY_WHY = (Loss.UNKNOWN_DIALECT, Loss.NOT_OBSERVABLE)


def find_gaps(transcript: Transcript, strays: list[Step], cases: list[str]) -> list[Finding]:
    """`strays` are GenAI steps in the run's traces that name no run."""
    findings = list(_content_off(transcript))
    findings += _losses(transcript.steps, is_content_off=bool(findings))
    kinds = {step.kind for step in transcript.steps}
    # The bridge records a run's input and answer itself, but for all else it relies on telemetry.
    is_recorded_by_hand = Kind.MANUAL in kinds and Kind.OPENED not in kinds
    has_calls = transcript.models or transcript.tools
    if not is_recorded_by_hand and kinds <= {Kind.OPENED, Kind.NOTICE, Kind.MANUAL}:
        findings.append(finding("no_telemetry"))
    elif not (is_recorded_by_hand or has_calls or any(item.id in _SAY_WHY for item in findings)):
        findings.append(finding("no_genai_spans"))
    if waiting := transcript.awaiting_parents:
        findings.append(finding("run_not_ended", waiting, count=len(waiting)))
    if strays:
        findings.append(finding("unassigned_records", strays, count=len(strays)))
    if len(cases) > 1:
        findings.append(finding("conflicting_case_ids", details=cases, cases=len(cases)))
    return findings


def _content_off(transcript: Transcript) -> Iterator[Finding]:
    lacking = [(node.step, missing) for node, missing in transcript.missing.items()]
    for invocation in transcript.invocations:
        for fact in (invocation.call, invocation.answer):
            if fact and fact.missing and (node := invocation.span or fact.node):
                lacking.append((node.step, fact.missing))
    # The parts of one product share a switch, so they share a finding.
    by_fix: dict[str, tuple[Emitter, list[tuple[Step, tuple[str, ...]]]]] = {}
    for step, missing in lacking:
        if not any(FINDINGS[note.loss.value].explains_absence for note in step.notes):
            emitter = identify(step.emitter, step.version, step.dialect)
            by_fix.setdefault(emitter.fix, (emitter, []))[1].append((step, missing))
    for emitter, group in list(by_fix.values())[:_MAX_EMITTERS]:
        name = shorten(emitter.name, MAX_NAME_CHARS)
        fields = ", ".join(sorted({field for _, missing in group for field in missing}))
        steps = list({step.span_id: step for step, _ in group}.values())
        found = finding(CONTENT_OFF, steps, count=len(steps), details=[fields], emitter=name)
        yield replace(found, fix=emitter.fix, emitter=name, environment=dict(emitter.environment))


def _losses(steps: Iterable[Step], *, is_content_off: bool) -> Iterator[Finding]:
    noted = [(note, step) for step in steps if step.notes for note in step.notes]
    for loss in sorted({note.loss for note, _ in noted}):
        if loss is Loss.LEAK and not is_content_off:
            continue
        group = [(note, step) for note, step in noted if note.loss is loss]
        count, details = sum(note.count for note, _ in group), sorted(note.detail for note, _ in group)
        yield finding(loss.value, [step for _, step in group], count=count, details=details)


def find_masks(events: list[Event], encoded: bytes) -> list[Finding]:
    """Where redaction may have hidden more than a secret. `encoded` is the events' JSON."""
    if _MASK not in encoded:
        return []
    findings = []
    if floods := encoded.count(_FLOOD):
        findings.append(finding("flood_masked", count=floods))
    if hidden := hidden_arguments(events):
        found = finding("argument_masked", count=len(hidden), details=map(_hidden_where, hidden))
        concerned = [event for each in hidden for event in (each.call, each.taught_by) if event]
        spans = (event["data"]["attributes"].get(otel.SPAN_ID) for event in concerned)
        findings.append(replace(found, spans=span_list(span for span in spans if isinstance(span, str))))
    return findings


def _hidden_where(hidden: HiddenArgument) -> str:
    def named(event: Event) -> str:
        data = event["data"]
        return f"event {event['sequence']} ({event['type']} {data.get('name') or data.get('role') or ''}".strip() + ")"

    source = f", after {named(hidden.taught_by)}" if hidden.taught_by else ""
    return f"`{hidden.argument}` in {named(hidden.call)}{source}"


def add_finding(report: dict[str, Json], found: Finding) -> dict[str, Json]:
    """A written report, with what became known after its run was sealed."""
    losses = {loss: count + found.count * (loss == found.id) for loss, count in report["losses"].items()}
    warning = f"{report['warning'] or ''} {found.message}".strip() if found.is_gap else report["warning"]
    findings = [*report["findings"], msgspec.to_builtins(found)]
    return report | {"findings": findings, "losses": losses, "warning": warning}


def add_late_records(report: dict[str, Json], count: int, *, fix: str = "") -> dict[str, Json]:
    """`fix` takes the place of the advice to read them through the API."""
    if not count:
        return report
    late = finding("late_records", count=count, run_id=report["run_id"])
    return add_finding(report, replace(late, fix=fix or late.fix))


def late_records(run_id: str, count: int) -> Finding:  # TEMPORARY
    return finding("late_records", count=count, run_id=run_id)
