"""Each gap in a run's telemetry, with the spans it concerns and its fix."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from otel_bridge.processors.assembly.transcript import Transcript
from otel_bridge.processors.model.contract import MAX_DOCUMENT_BYTES, MAX_EVENTS, MAX_TEXT_CHARS, shorten
from otel_bridge.processors.model.ids import CASE_PATTERN, RUN_PATTERN
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Loss, Step
from otel_bridge.processors.reading.emitters import Emitter, identify

CONTENT_OFF = "content_not_captured"
_MAX_SPANS, _MAX_DETAILS, _MAX_DETAIL_CHARS, _MAX_EMITTERS = 50, 10, 1000, 20


@dataclass(frozen=True)
class Finding:
    id: str
    message: str
    fix: str = ""
    steps: Sequence[Step] = field(default=(), repr=False)
    count: int = 1
    # A gap is something that the evidence may lack. It also becomes a degraded lifecycle event.
    is_gap: bool = True
    emitter: str = ""
    # The variables that the fix sets, where it is only that.
    environment: Mapping[str, str] = field(default_factory=dict)

    def as_json(self) -> dict[str, Json]:
        return {
            "id": self.id,
            "severity": "gap" if self.is_gap else "notice",
            "message": self.message,
            "fix": self.fix,
            "environment": dict(self.environment),
            "emitter": self.emitter or None,
            "count": self.count,
            "spans": list(dict.fromkeys(step.span_id for step in self.steps if step.span_id))[:_MAX_SPANS],
        }


_RAISE_COUNT = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000", "OTEL_ATTRIBUTE_COUNT_LIMIT": "100000"}
_RAISE_EVENTS = {"OTEL_SPAN_EVENT_COUNT_LIMIT": "100000"}
# What a launcher sets so that the SDK drops nothing.
RAISED_LIMITS = _RAISE_COUNT | _RAISE_EVENTS

# The message, the fix, and the variables that the fix sets.
_LOSSES: dict[Loss, tuple[str, str, Mapping[str, str]]] = {
    Loss.DROPPED_ATTRIBUTES: (
        "The agent's SDK dropped {count} attribute(s) past its limit, which is 128 by default.",
        "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=100000 and OTEL_ATTRIBUTE_COUNT_LIMIT=100000 for the agent.",
        _RAISE_COUNT,
    ),
    Loss.DROPPED_EVENTS: (
        "The agent's SDK dropped {count} span event(s) past its limit, which is 128 by default.",
        "Set OTEL_SPAN_EVENT_COUNT_LIMIT=100000 for the agent.",
        _RAISE_EVENTS,
    ),
    Loss.CUT_JSON: (
        "{count} JSON value(s) arrived cut short, in {details}. What came before each cut was read.",
        "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT for the agent.",
        {},
    ),
    Loss.BY_REFERENCE: (
        "Content was uploaded elsewhere and only referred to, in {details}. References are never opened.",
        "Unset OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK and set "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY for the agent.",
        {},
    ),
    Loss.REFUSED: ("{count} record(s) were refused: {details}.", "Check the exporter that sent them.", {}),
    Loss.INVALID_TEXT: (
        "{count} record(s) held text that is not valid Unicode. Each bad sequence became U+FFFD.",
        "Have the agent decode its bytes before it records them.",
        {},
    ),
    Loss.INVALID_ID: (
        "An id that is not in the contract's form was ignored: {details}.",
        f"Send a run id that matches {RUN_PATTERN} and a case id that matches {CASE_PATTERN}.",
        {},
    ),
    Loss.UNKNOWN_DIALECT: (
        "{count} record(s) look like GenAI telemetry in a dialect that otel-bridge can't read. Keys: {details}.",
        "Switch the emitter to the OpenTelemetry GenAI conventions, or add a dialect for these keys.",
        {},
    ),
    Loss.NOT_OBSERVABLE: ("Not observable: {details}", "", {}),
    Loss.LEAK: (
        "Content capture is off, yet the emitter sends content in {details}. Other exporters get it as it is.",
        "Drop these attributes in a Collector, or wrap the other exporters so that they get redacted telemetry.",
        {},
    ),
    Loss.INTERRUPTED: ("The evidence may be incomplete: {details}", "", {}),
    Loss.DAMAGED: (
        "{count} stored record(s) are damaged, and what they held is not in the evidence.",
        "Restore the store from a backup, or run the case again.",
        {},
    ),
    Loss.NOT_RECORDED: ("{count} model call(s) were passed on but not recorded whole: {details}.", "", {}),
    Loss.RAW_EXPORTER: (
        "Content reaches other exporters without redaction: {details}.",
        "Wrap each in RedactingSpanExporter or RedactingLogExporter from otel_bridge.adapters.otel.",
        {},
    ),
}
# These already say why no call was seen.
_SAY_WHY = (Loss.UNKNOWN_DIALECT, Loss.NOT_OBSERVABLE)
_NOTICES = frozenset({Loss.INVALID_ID, Loss.LEAK, Loss.RAW_EXPORTER})
# Where one of these explains why a span has no content, content is not "off".
_EXPLANATIONS = frozenset(
    {
        Loss.BY_REFERENCE,
        Loss.UNKNOWN_DIALECT,
        Loss.CUT_JSON,
        Loss.DROPPED_ATTRIBUTES,
        Loss.INTERRUPTED,
        Loss.NOT_RECORDED,
    }
)
LOWERS_STATUS = frozenset(
    loss.value
    for loss in (
        *(Loss.DROPPED_ATTRIBUTES, Loss.DROPPED_EVENTS, Loss.CUT_JSON),
        *(Loss.REFUSED, Loss.DAMAGED, Loss.NOT_RECORDED),
    )
)


def find_gaps(transcript: Transcript, strays: list[Step], cases: list[str]) -> list[Finding]:
    """`strays` are GenAI steps in the run's traces that name no run."""
    findings = list(_content_off(transcript))
    findings += _losses(transcript.steps, is_content_off=bool(findings))
    kinds = {step.kind for step in transcript.steps}
    # The bridge records a run's input and answer itself, but for all else it relies on telemetry.
    is_recorded_by_hand = Kind.MANUAL in kinds and Kind.OPENED not in kinds
    has_calls = transcript.models or transcript.tools
    if not is_recorded_by_hand and kinds <= {Kind.OPENED, Kind.NOTICE, Kind.MANUAL}:
        fix = (
            "Check that the agent exports OTLP to this bridge, and that it passes the traceparent or run id on. "
            "In process, check that the span processor is on the agent's provider and that the run is bound."
        )
        findings.append(Finding("no_telemetry", "No telemetry arrived for this run, so nothing is known of it.", fix))
    elif not (is_recorded_by_hand or has_calls or any(item.id in _SAY_WHY for item in findings)):
        message = "Spans arrived, but none of a model call or a tool call."
        findings.append(Finding("no_genai_spans", message, "Instrument the agent's framework or model client."))
    if waiting := transcript.awaiting_parents:
        message = f"The run has not ended, or spans were lost: the parent of {len(waiting)} record(s) has not arrived."
        fix = "Read the run again once the agent has flushed. If it has, check its sampler and span filters."
        findings.append(Finding("run_not_ended", message, fix, waiting, len(waiting)))
    if strays:
        message = f"{len(strays)} GenAI record(s) in this run's traces name no run, so they are in run-<trace id>."
        fix = "Set aibeat.run_id on the root span, or send the run id from every service."
        findings.append(Finding("unassigned_records", message, fix, strays, len(strays)))
    if len(cases) > 1:
        message = f"The run names {len(cases)} cases: {', '.join(cases[:_MAX_DETAILS])}. The first is used."
        findings.append(Finding("conflicting_case_ids", message, "Use a new run id for each case.", is_gap=False))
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
        if not any(note.loss in _EXPLANATIONS for note in step.notes):
            emitter = identify(step.emitter, step.version, step.dialect)
            by_fix.setdefault(emitter.fix, (emitter, []))[1].append((step, missing))
    for emitter, group in list(by_fix.values())[:_MAX_EMITTERS]:
        name = shorten(emitter.name, _MAX_DETAIL_CHARS)
        fields = ", ".join(sorted({field for _, missing in group for field in missing}))
        steps = list({step.span_id: step for step, _ in group}.values())
        message = f"{name} sent {len(steps)} span(s) without their content: {fields}."
        yield Finding(CONTENT_OFF, message, emitter.fix, steps, len(steps), True, name, emitter.environment)


def _losses(steps: Iterable[Step], *, is_content_off: bool) -> Iterator[Finding]:
    noted = [(note, step) for step in steps if step.notes for note in step.notes]
    for loss in sorted({note.loss for note, _ in noted}):
        if loss is Loss.LEAK and not is_content_off:
            continue
        group = [(note, step) for note, step in noted if note.loss is loss]
        count = sum(note.count for note, _ in group)
        details = "; ".join(sorted({note.detail for note, _ in group})[:_MAX_DETAILS])
        message, fix, environment = _LOSSES[loss]
        message = message.format(count=count, details=shorten(details, _MAX_DETAIL_CHARS))
        yield Finding(
            loss.value, message, fix, [step for _, step in group], count, loss not in _NOTICES, "", environment
        )


def over_limits(run_id: str, cut: int, dropped: int) -> Finding:
    message = (
        f"{cut} event(s) were cut and {dropped} left out, to fit the contract's limits: {MAX_EVENTS:,} events, "
        f"{MAX_TEXT_CHARS:,} characters a text, {MAX_DOCUMENT_BYTES >> 20} MiB."
    )
    return Finding("cut_to_limits", message, f"Read them whole at /v1/runs/{run_id}/events.", count=cut + dropped)


def masked_floods(count: int) -> Finding:
    message = f"{count} stretch(es) of text held too many possible credentials to judge, and were masked whole."
    return Finding("flood_masked", message, count=count)


def late_records(run_id: str, count: int) -> Finding:
    message = f"{count} record(s) arrived after the run was sealed, and are not in its document."
    fix = f"Read them at /v1/runs/{run_id}/events?late=true. Have the agent flush before it answers."
    return Finding("late_records", message, fix, count=count)
