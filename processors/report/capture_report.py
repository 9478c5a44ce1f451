"""The capture report's type. The API's description of the report is generated from it.

A sealed report is stored as JSON, so a key that is added here needs a default.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from otel_bridge.processors.model.contract import TIMESTAMP_PATTERN

CaptureStatus: TypeAlias = Literal["captured", "partial", "missing", "unknown"]
Severity: TypeAlias = Literal["gap", "notice"]
Verdict: TypeAlias = Literal["captured", "recovered", "partial", "missing", "none"]
LabelValue: TypeAlias = str | int | float | bool


class Finding(Struct, frozen=True):
    """Something to know about a run's evidence. A gap is something that the evidence may lack."""

    id: str
    severity: Severity
    message: str
    fix: str
    environment: Annotated[dict[str, str], Meta(description="The variables that the fix sets.")]
    emitter: str | None
    count: int
    spans: list[str]

    @property
    def is_gap(self) -> bool:
        return self.severity == "gap"


class EmitterSeen(Struct):
    name: str
    scope: str
    version: str | None
    dialect: str
    records: int


class Coverage(Struct):
    status: Verdict
    captured: int
    recovered: Annotated[int, Meta(description="Known only from a later model call's history.")]
    missing: int


class SecretPlace(Struct, omit_defaults=True):
    sequence: Annotated[int, Meta(description="Among the uncut events.")]
    type: str
    kind: str
    role: str = ""
    name: str = ""
    call_id: str = ""


class SecretFlow(Struct):
    fingerprint: str
    kind: str
    summary: str
    places: list[SecretPlace]


class TimelineStep(Struct):
    kind: Literal["agent", "model", "tool"]
    name: str
    agent: str | None
    span_id: str
    started_at: Annotated[str, Meta(pattern=TIMESTAMP_PATTERN)]
    duration_ms: float
    failed: bool
    start_ms: Annotated[float | None, Meta(description="Since the start of the first step.")] = None


class TokenUsage(Struct):
    input_tokens: int
    output_tokens: int


class CaptureReport(Struct, kw_only=True):
    """What a run's telemetry showed, what it did not, and how to fix that."""

    run_id: str
    case_id: str
    sealed: bool
    status: Annotated[CaptureStatus, Meta(description="About content alone.")]
    ended: bool
    semconv_repository: str
    semconv_status: str
    semconv_snapshot: str
    tool_spans: int
    tool_spans_with_arguments: int
    tool_spans_with_result: int
    inference_spans: int
    inference_spans_with_output: int
    agent_spans: int
    warning: str | None
    labels: Annotated[dict[str, LabelValue], Meta(description="Short values on a root span or its resource.")] = {}
    models: Annotated[list[str], Meta(description="In order of first use.")] = []
    agents: Annotated[list[str], Meta(description="In order of first use.")] = []
    emitters: list[EmitterSeen]
    content: dict[str, Coverage]
    losses: dict[str, int]
    redactions: Annotated[dict[str, int], Meta(description="By kind.")]
    secret_flows: list[SecretFlow]
    usage: TokenUsage
    findings: list[Finding]
    timeline: list[TimelineStep]
