"""Every finding that a report can hold, with its words.

To add one, add a row here and in docs/report.md. A reader, an adapter or the store raises it with a Note, whose Loss
has the finding's id as its value.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from otel_bridge.processors.model.contract import MAX_DOCUMENT_BYTES, MAX_EVENTS, MAX_TEXT_CHARS, shorten
from otel_bridge.processors.model.steps import Loss, Step, Topic
from otel_bridge.processors.report.capture_report import Finding, Severity

CONTENT_OFF = "content_not_captured"
_MAX_SPANS, _MAX_DETAILS, _MAX_DETAIL_CHARS = 50, 10, 1000

_RAISE_COUNT = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000", "OTEL_ATTRIBUTE_COUNT_LIMIT": "100000"}
_RAISE_EVENTS = {"OTEL_SPAN_EVENT_COUNT_LIMIT": "100000"}
# What a launcher sets so that the SDK drops nothing.
RAISED_LIMITS = _RAISE_COUNT | _RAISE_EVENTS

_HOW_TO_GET_TELEMETRY = (
    "Record its model calls, which needs no instrumentation: `otel-bridge run --record-model -- COMMAND`. "
    "Or instrument a Python agent: `pip install opentelemetry-distro opentelemetry-exporter-otlp` and the "
    "instrumentation of its model client, such as opentelemetry-instrumentation-genai-openai, then "
    "`otel-bridge run --capture-content -- opentelemetry-instrument python agent.py`."
)
FIX_FOR_UNREAD_ALONE = (
    "What they hold is in `unread_content` events. If the agent's calls are not among it, record its model calls: "
    "`otel-bridge run --record-model -- COMMAND`."
)
FIX_FOR_AGENT_SPANS_ALONE = (
    "The agent's own spans arrived, so it may have stopped before its first model call. If it did call a model, "
    "record that too: `otel-bridge run --record-model -- COMMAND`."
)


@dataclass(frozen=True)
class FindingKind:
    # Both may hold `{count}`, `{details}` and what else `finding` is given.
    message: str
    fix: str = ""
    severity: Severity = "gap"
    # The variables that the fix sets, where it is only that.
    environment: Mapping[str, str] = field(default_factory=dict)
    # The run can't be `captured` with it.
    lowers_status: bool = False
    # It says why a span has no content, so the advice to switch content on would be wrong.
    explains_absence: bool = False


FINDINGS: dict[str, FindingKind] = {
    # Content that did not arrive.
    CONTENT_OFF: FindingKind("{emitter} sent {count} span(s) without their content: {details}."),
    "content_left_out": FindingKind(
        "Content is on, yet {count} span(s) lack {details}. A call that failed or was cancelled may record none."
    ),
    Loss.BY_REFERENCE.value: FindingKind(
        "Content was uploaded elsewhere and only referred to, in {details}. References are never opened.",
        "Unset OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK and set "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY for the agent.",
        explains_absence=True,
    ),
    Loss.DROPPED_ATTRIBUTES.value: FindingKind(
        "The agent's SDK dropped {count} attribute(s) past its limit, which is 128 by default.",
        "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=100000 and OTEL_ATTRIBUTE_COUNT_LIMIT=100000 for the agent.",
        environment=_RAISE_COUNT,
        lowers_status=True,
        explains_absence=True,
    ),
    Loss.DROPPED_EVENTS.value: FindingKind(
        "The agent's SDK dropped {count} span event(s) past its limit, which is 128 by default.",
        "Set OTEL_SPAN_EVENT_COUNT_LIMIT=100000 for the agent.",
        environment=_RAISE_EVENTS,
        lowers_status=True,
    ),
    Loss.CUT_JSON.value: FindingKind(
        "{count} JSON value(s) arrived cut short, in {details}. What came before each cut was read.",
        "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT for the agent. "
        "Claude Code has a limit of its own, which CLAUDE_CODE_OTEL_CONTENT_MAX_LENGTH raises.",
        lowers_status=True,
        explains_absence=True,
    ),
    Loss.REFUSED.value: FindingKind(
        "{count} record(s) were refused: {details}.", "Check the exporter that sent them.", lowers_status=True
    ),
    Loss.DAMAGED.value: FindingKind(
        "{count} stored record(s) are damaged, and what they held is not in the evidence.",
        "Restore the store from a backup, or run the case again.",
        lowers_status=True,
    ),
    Loss.NOT_RECORDED.value: FindingKind(
        "{count} model call(s) were passed on but not recorded whole: {details}.",
        lowers_status=True,
        explains_absence=True,
    ),
    Loss.INVALID_TEXT.value: FindingKind(
        "{count} record(s) held text that is not valid Unicode. Each bad sequence became U+FFFD.",
        "Have the agent decode its bytes before it records them.",
    ),
    Loss.NOT_OBSERVABLE.value: FindingKind("Not observable: {details}"),
    # Content that arrived, and was not understood.
    Topic.UNREAD.value: FindingKind(
        "{count} record(s) hold content that no reader took, in {details}. It is in `unread_content` events.",
        "Read those events. To have it read as messages and calls, send it in the OpenTelemetry GenAI conventions.",
        lowers_status=True,
    ),
    "content_inferred": FindingKind(
        "{count} call(s) were read by the shape of their values, from keys that no reader knows.",
        severity="notice",
    ),
    Loss.UNKNOWN_DIALECT.value: FindingKind(
        "{count} record(s) look like GenAI telemetry in a dialect that otel-bridge can't read. Keys: {details}.",
        "Switch the emitter to the OpenTelemetry GenAI conventions, or add a dialect for these keys.",
        explains_absence=True,
    ),
    # Accounts that had to be weighed.
    "accounts_differ": FindingKind(
        "{count} record(s) tell of a call otherwise than the account that leads.",
        "Read the other versions in `other_version` events and in the attribute `otel.other_versions`.",
        "notice",
        lowers_status=True,
    ),
    "witnesses_disagree": FindingKind(
        "The agent's telemetry differs from the model calls that the bridge recorded: {details}.",
        "Trust the recorded calls, which lead. Both versions are in the events.",
    ),
    "run_repeated": FindingKind(
        "The agent started over {count} time(s). Each conversation is in the events, whole.",
        "Use a new run id each time that the agent is run.",
        "notice",
    ),
    "matching_limit": FindingKind(
        "For {count} record(s) there were too many candidates to find {details}. Nothing is lost, but something may "
        "be told twice or paired wrongly.",
        "Have the emitter send call ids and response ids.",
    ),
    # Records that did not arrive, or not in time.
    "tools_not_observed": FindingKind(
        "No tool's own run was seen. The {count} call(s) are known from the model's replies, and their results from "
        "what the agent sent the model afterwards.",
        "To see what the tools really did, instrument them too.",
        "notice",
    ),
    "calls_not_followed": FindingKind(
        "The model asked for {count} call(s) whose result it was never sent, so whether they ran is not known.",
        "To see what the tools really did, instrument them too.",
    ),
    "no_telemetry": FindingKind(
        "No telemetry arrived for this run, so nothing is known of it.",
        f"{_HOW_TO_GET_TELEMETRY} If it has telemetry already, check that it exports OTLP to this bridge, passes the "
        "traceparent or run id on, and flushes before it exits. In process, check that the span processor is on the "
        "agent's provider and that the run is bound.",
    ),
    "no_genai_spans": FindingKind("Spans arrived, but none of a model call or a tool call.", _HOW_TO_GET_TELEMETRY),
    "run_not_ended": FindingKind(
        "The run has not ended, or spans were lost: the parent of {count} record(s), or what follows them, has not "
        "arrived.",
        "Read the run again once the agent has flushed. If it has, check its sampler and span filters. An agent that "
        "ends without a flush, as opencode does, needs `otel-bridge run --record-model`.",
    ),
    "unassigned_records": FindingKind(
        "{count} GenAI record(s) in this run's traces name no run, so they are in run-<trace id>.",
        "Set aibeat.run_id on the root span, or send the run id from every service.",
    ),
    Loss.INTERRUPTED.value: FindingKind("The evidence may be incomplete: {details}", explains_absence=True),
    "late_records": FindingKind(
        "{count} record(s) arrived after the run was sealed, and are not in its document.",
        "Read them at /v1/runs/{run_id}/events?late=true. Have the agent flush before it answers.",
    ),
    # What the bridge itself left out.
    "cut_to_limits": FindingKind(
        "{cut} event(s) were cut and {dropped} left out, to fit the collector's own limits, if any, or the contract's: "
        f"{MAX_EVENTS:,} events, {MAX_TEXT_CHARS:,} characters a text, {MAX_DOCUMENT_BYTES >> 20} MiB.",
        "Read them whole at /v1/runs/{run_id}/events.",
    ),
    "flood_masked": FindingKind(
        "{count} stretch(es) of text held too many possible credentials to judge, and were masked whole."
    ),
    "argument_masked": FindingKind(
        "{count} argument(s) hold a value that was masked only because other text called it a credential: {details}.",
        "Check whether that text was meant to hide them. To keep such a value, add it to redaction.keep.",
        "notice",
    ),
    # The agent's setup.
    Loss.LEAK.value: FindingKind(
        "Content capture is off, yet the emitter sends content in {details}. Other exporters get it as it is.",
        "Drop these attributes in a Collector, or wrap the other exporters so that they get redacted telemetry.",
        "notice",
    ),
    Loss.RAW_EXPORTER.value: FindingKind(
        "Content reaches other exporters without redaction: {details}.",
        "Wrap each in RedactingSpanExporter or RedactingLogExporter from otel_bridge.adapters.otel.",
        "notice",
    ),
    Loss.INVALID_ID.value: FindingKind(
        "An id that is blank, or neither text nor a whole number, was ignored: {details}.",
        "Send the id as text.",
        "notice",
    ),
    "conflicting_case_ids": FindingKind(
        "The run names {cases} cases: {details}. The first is used.", "Use a new run id for each case.", "notice"
    ),
}


def finding(
    finding_id: str, steps: Iterable[Step] = (), *, count: int = 1, details: Iterable[str] = (), **words: object
) -> Finding:
    """`steps` are those that it concerns. Of `details`, the first few distinct ones are named."""
    kind = FINDINGS[finding_id]
    named = shorten("; ".join(list(dict.fromkeys(details))[:_MAX_DETAILS]), _MAX_DETAIL_CHARS)
    words |= {"count": count, "details": named}
    return Finding(
        id=finding_id,
        severity=kind.severity,
        message=kind.message.format_map(words),
        fix=kind.fix.format_map(words),
        environment=dict(kind.environment),
        emitter=None,
        count=count,
        spans=span_list(step.span_id for step in steps),
    )


def span_list(span_ids: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, span_ids)))[:_MAX_SPANS]
