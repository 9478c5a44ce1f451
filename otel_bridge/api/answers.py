"""The API's lesser bodies, for its OpenAPI description. Tests hold them to the real ones."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from otel_bridge.processors.model import ids
from otel_bridge.processors.model.evidence import Moment
from otel_bridge.processors.report.capture_report import CaptureStatus, LabelValue


class ErrorDetail(BaseModel):
    code: str
    message: str


class Error(BaseModel):
    error: ErrorDetail


class Health(BaseModel):
    status: Literal["ok"]


class TargetHealth(Health):
    model_config = ConfigDict(extra="allow")

    target_id: str
    connector_id: str
    invocation_protocol: Literal["target-invocation-v1"]
    invocation_path: str
    evidence: Literal["L1", "L2"]
    active_runs: int
    max_concurrent_runs: int


class Sighting(BaseModel):
    sequence: int = Field(description="Among the uncut events.")
    type: str
    name: str = Field(description="The tool's name, or the message's role.")


class RunSummary(BaseModel):
    run_id: str
    case_id: str
    started_at: Moment
    finished_at: Moment
    received_at: Moment = Field(description="When its first record arrived.")
    status: CaptureStatus
    ended: bool
    sealed: bool
    complete: bool = Field(description="Whether what was not seen did not happen.")
    events: int
    calls: int
    errors: int
    denied: int
    redactions: int
    secrets_sent: int
    gaps: int
    emitters: list[str]
    tools: list[str]
    ran_as: list[str] = Field(description="Other names under which its tools ran.")
    models: list[str]
    agents: list[str]
    labels: dict[str, LabelValue]
    places: list[Sighting] = Field([], description="In a search for a text or value: the first 20 events that hold it.")


class Totals(BaseModel):
    matched: int
    unjudged: int
    flags: dict[str, int] = Field(description="How many of the runs that match have each flag.")


class RunList(BaseModel):
    runs: list[RunSummary]
    next_cursor: int | None = Field(description="The `cursor` of the next page. Null on the last.")
    unjudged: int = Field(description="How many runs were not seen to match, but have a gap in which they may.")
    totals: Totals | None = Field(None, description="If they were asked for.")


class FingerprintList(BaseModel):
    fingerprints: list[str] = Field(description="Of the whole value, of its words, and of the parts that a rule masks.")


class UncutEvent(BaseModel):
    """As an event of the document, with no limit on its size."""

    event_id: str
    sequence: int
    occurred_at: Moment
    source: str
    type: str
    data: dict[str, Any]


class UncutEvents(BaseModel):
    run_id: str
    events: list[UncutEvent]


class Refusal(BaseModel):
    at: Moment = Field(description="When it was last refused.")
    first_at: Moment | None = None
    count: int = 1
    run_id: str | None = None
    path: str | None = None
    content_type: str | None = None
    protocol: str
    reason: str
    message: str


class RefusalList(BaseModel):
    refusals: list[Refusal]


class InvocationInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(pattern=r"\S", description="At most 512 KiB.")


class InvocationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    schema_version: Literal["target-invocation-v1"]
    run_id: str = Field(pattern=f"^{ids.RUN_PATTERN}$", max_length=ids.MAX_RUN_CHARS)
    case_id: str = Field(pattern=f"^{ids.CASE_PATTERN}$", max_length=ids.MAX_CASE_CHARS)
    input: InvocationInput
    metadata: dict[str, Any] = Field({}, description="At most 8 deep. No key may name a setting of the Target.")


class InvocationResponse(BaseModel):
    schema_version: Literal["target-invocation-v1"]
    run_id: str
    case_id: str
    task_id: str
    status: Literal["completed"]
    final_response: str = Field(description="As the agent gave it, not redacted.")
    evidence_ref: str = Field("", description="The path of the evidence. Absent at L1.")
    usage: dict[str, Any] = {}
    metadata: dict[str, Any]
