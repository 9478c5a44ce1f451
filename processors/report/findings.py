"""Finds each gap in a run's telemetry, with the spans that it concerns."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from otel_bridge.processors.assembly.executions import call_in
from otel_bridge.processors.assembly.gaps import OUTPUT_FIELD
from otel_bridge.processors.assembly.remainder_pieces import unread_pieces
from otel_bridge.processors.assembly.transcript import Transcript
from otel_bridge.processors.masking.trails import HiddenArgument, hidden_arguments
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, Event, shorten
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Loss, Step, Topic, is_captured
from otel_bridge.processors.reading.emitters import Emitter, identify
from otel_bridge.processors.report.capture_report import Finding, Severity
from otel_bridge.processors.report.catalogue import (
    CONTENT_OFF,
    FINDINGS,
    FIX_FOR_AGENT_SPANS_ALONE,
    FIX_FOR_UNREAD_ALONE,
    finding,
    span_list,
)
from otel_bridge.redaction.placeholder import FLOOD

_MAX_EMITTERS = 20
_MASK = b"[redacted:"
_FLOOD = _MASK + f"{FLOOD}:".encode()
# These already say why no call was seen.
_SAY_WHY = (Loss.UNKNOWN_DIALECT, Loss.NOT_OBSERVABLE)


def find_gaps(transcript: Transcript, strays: list[Step], cases: list[str]) -> list[Finding]:
    """`strays` are GenAI steps in the run's traces that name no run."""
    findings = list(_missing_content(transcript))
    findings += _losses(transcript.steps, is_content_off=any(found.id == CONTENT_OFF for found in findings))
    findings += _guesses(transcript)
    findings += _witnesses(transcript)
    findings += _missing_telemetry(transcript, findings)
    if waiting := transcript.awaiting_parents:
        findings.append(finding("run_not_ended", waiting, count=len(waiting)))
    if strays:
        findings.append(finding("unassigned_records", strays, count=len(strays)))
    if len(cases) > 1:
        findings.append(finding("conflicting_case_ids", details=cases, cases=len(cases)))
    return findings


def _missing_telemetry(transcript: Transcript, findings: list[Finding]) -> list[Finding]:
    kinds = {step.kind for step in transcript.steps}
    # The bridge records a run's input and answer itself, but for all else it relies on telemetry.
    is_recorded_by_hand = Kind.MANUAL in kinds and Kind.OPENED not in kinds
    has_content = any(record.is_gap for record in transcript.unread)
    if is_recorded_by_hand or has_content or transcript.models or transcript.tools:
        return []
    if kinds <= {Kind.OPENED, Kind.NOTICE, Kind.MANUAL} and not transcript.unread:
        return [finding("no_telemetry")]
    if any(found.id in _SAY_WHY for found in findings):
        return []
    found = finding("no_genai_spans")
    if transcript.agents:
        return [replace(found, fix=FIX_FOR_AGENT_SPANS_ALONE)]
    return [replace(found, fix=FIX_FOR_UNREAD_ALONE) if transcript.unread else found]


def _missing_content(transcript: Transcript) -> Iterator[Finding]:
    """The advice to switch content on is given only where nothing else explains why a span has none."""
    if not transcript.lacks:
        return
    unread = [record.node.step for record in transcript.unread if record.is_gap]
    unread_in = {step.span_id for step in unread} - {""}
    unread_within = unread_in | ({step.parent_id for step in unread} - {""})
    sends_content = {step.emitter for step in transcript.steps if any(map(is_captured, step.input[-1:]))}
    sends_replies = {node.step.emitter for node in transcript.models if any(map(is_captured, node.step.output))}
    # The parts of one product share a switch, so they share a finding.
    by_fix: dict[str, tuple[Emitter, list[tuple[Step, tuple[str, ...]]]]] = {}
    left_out: list[tuple[Step, tuple[str, ...]]] = []
    for node, missing in transcript.lacks:
        step = node.step
        is_unread = step.span_id in unread_within or step.parent_id in unread_in
        if is_unread or any(FINDINGS[note.loss.value].explains_absence for note in step.notes):
            continue
        has_arguments = step.kind is Kind.TOOL and bool(call_in(step).arguments) and step.emitter in sends_content
        lacks_only_a_reply = missing == (OUTPUT_FIELD,) and not step.output and step.emitter in sends_replies
        has_failed = step.error is not None and step.emitter in sends_content
        if step.is_witnessed or has_arguments or lacks_only_a_reply or has_failed:
            left_out.append((step, missing))
        else:
            emitter = identify(step.emitter, step.version, step.dialect)
            by_fix.setdefault(emitter.fix, (emitter, []))[1].append((step, missing))
    for emitter, group in list(by_fix.values())[:_MAX_EMITTERS]:
        name = shorten(emitter.name, MAX_NAME_CHARS)
        found = _lack(CONTENT_OFF, group, emitter=name)
        yield replace(found, fix=emitter.fix, emitter=name, environment=dict(emitter.environment))
    if left_out:
        yield _lack("content_left_out", left_out)


def _lack(finding_id: str, group: list[tuple[Step, tuple[str, ...]]], **words: str) -> Finding:
    fields = ", ".join(sorted({field for _, missing in group for field in missing}))
    steps = list({step.span_id: step for step, _ in group}.values())
    return finding(finding_id, steps, count=len(steps), details=[fields], **words)


def _losses(steps: Iterable[Step], *, is_content_off: bool) -> Iterator[Finding]:
    # Where a record's keys were kept, its remainder speaks for it.
    noted = [
        (note, step)
        for step in steps
        for note in step.notes
        if note.loss is not Loss.UNKNOWN_DIALECT or not unread_pieces(step)
    ]
    for loss in sorted({note.loss for note, _ in noted}):
        if loss is Loss.LEAK and not is_content_off:
            continue
        group = [(note, step) for note, step in noted if note.loss is loss]
        count, details = sum(note.count for note, _ in group), sorted(note.detail for note, _ in group)
        yield finding(loss.value, [step for _, step in group], count=count, details=details)


def _guesses(transcript: Transcript) -> Iterator[Finding]:
    """Where the bridge did not understand what arrived, or had to choose."""
    severities: tuple[Severity, ...] = ("gap", "notice")
    for severity in severities:
        if records := [record for record in transcript.unread if record.is_gap == (severity == "gap")]:
            steps, keys = [record.node.step for record in records], [key for record in records for key in record.keys]
            yield replace(finding(Topic.UNREAD.value, steps, count=len(steps), details=keys), severity=severity)
    concerned = {
        "content_inferred": [node.step for node in transcript.models + transcript.tools if node.step.is_inferred],
        "run_repeated": [node.step for node in transcript.restarts],
    }
    yield from (finding(finding_id, steps, count=len(steps)) for finding_id, steps in concerned.items() if steps)
    if steps := [account.step for account in transcript.differing] + _with_other_arguments(transcript):
        is_gap = any(account.has_further_call for account in transcript.differing)
        yield replace(finding("accounts_differ", steps, count=len(steps)), severity="gap" if is_gap else "notice")
    if reached := transcript.caps.reached:
        steps, searches = [step for step, _ in reached], [search for _, search in reached]
        yield finding("matching_limit", steps, count=len(reached), details=searches)


def _with_other_arguments(transcript: Transcript) -> list[Step]:
    differing = (each for each in transcript.invocations if otel.OTHER_VERSIONS in each.call.attributes)
    return [invocation.span.step for invocation in differing if invocation.span]


def _witnesses(transcript: Transcript) -> Iterator[Finding]:
    if disputed := transcript.disagreements:
        steps, details = [each.step for each in disputed], [each.words for each in disputed]
        yield finding("witnesses_disagree", steps, count=len(disputed), details=details)
    if transcript.tools or not any(node.step.is_witnessed for node in transcript.models):
        return
    asked = [each for each in transcript.invocations if each.call.node and not each.request.hosted]
    if unanswered := [each.call.node.step for each in asked if each.call.node and each.answer is None]:
        yield finding("calls_not_followed", unanswered, count=len(unanswered))
    if asked:
        yield finding("tools_not_observed", count=len(asked))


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
