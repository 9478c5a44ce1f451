"""`target-evidence-v1` as pydantic models. The JSON Schema is generated from them."""

from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from otel_bridge.processors.model import ids
from otel_bridge.processors.model.contract import (
    MAX_DOCUMENT_BYTES,
    MAX_EVENTS,
    MAX_LABEL_CHARS,
    MAX_NAME_CHARS,
    MAX_SOURCE_CHARS,
    MAX_TEXT_CHARS,
)

_SAFE_INTEGER: Final = 2**53 - 1

Body = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARS)]
Output = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Status = Annotated[str, Field(max_length=MAX_LABEL_CHARS)]
Moment = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$")]


class _Closed(BaseModel):
    # An optional key may be absent but not null, hence defaults that are not None.
    model_config = ConfigDict(extra="forbid", strict=True, hide_input_in_errors=True)


class _Data(_Closed):
    attributes: dict[str, Any]


class MessageData(_Data):
    role: Literal["system", "user", "assistant", "tool"]
    text: Body


class MessageDeltaData(_Data):
    role: Literal["assistant", "tool"]
    delta: Body


class ToolCallData(_Data):
    call_id: Name
    name: Name
    arguments: dict[str, Any]


class ToolResultData(_Data):
    call_id: Name
    name: Name
    result: Any
    is_error: bool
    status: Status = ""
    error: Any = None


class CommandResultData(_Data):
    command: Body
    exit_code: Annotated[int, Field(ge=-_SAFE_INTEGER, le=_SAFE_INTEGER)]
    output: Output
    status: Status = ""


class FileChangeData(_Data):
    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": ["diff"]}, {"required": ["changes"]}]})

    path: Body
    diff: Output = ""
    changes: list[Any] = []
    status: Status = ""

    @model_validator(mode="after")
    def _says_what_changed(self) -> "FileChangeData":
        if not {"diff", "changes"} & self.model_fields_set:
            raise ValueError("a file change needs diff or changes")
        return self


class RunErrorData(_Data):
    message: Body


class LifecycleData(_Data):
    name: Annotated[str, Field(min_length=1, max_length=MAX_LABEL_CHARS)]
    status: Status = ""


class _Event(_Closed):
    event_id: str
    sequence: Annotated[int, Field(ge=0)]
    occurred_at: Moment
    source: Annotated[str, Field(min_length=1, max_length=MAX_SOURCE_CHARS)]


class Message(_Event):
    type: Literal["message"]
    data: MessageData


class MessageDelta(_Event):
    type: Literal["message.delta"]
    data: MessageDeltaData


class ToolCall(_Event):
    type: Literal["tool.call"]
    data: ToolCallData


class ToolResult(_Event):
    type: Literal["tool.result"]
    data: ToolResultData


class CommandResult(_Event):
    type: Literal["command.result"]
    data: CommandResultData


class FileChange(_Event):
    type: Literal["file.change"]
    data: FileChangeData


class RunError(_Event):
    type: Literal["run.error"]
    data: RunErrorData


class Lifecycle(_Event):
    type: Literal["lifecycle"]
    data: LifecycleData


EvidenceEvent = Annotated[
    Message | MessageDelta | ToolCall | ToolResult | CommandResult | FileChange | RunError | Lifecycle,
    Field(discriminator="type"),
]


class EvidenceDocument(_Closed):
    """What one run of an agent was told, said and did."""

    schema_version: Literal["target-evidence-v1"]
    run_id: Annotated[str, Field(pattern=f"^{ids.RUN_PATTERN}$", max_length=ids.MAX_RUN_CHARS)]
    case_id: Annotated[str, Field(pattern=f"^{ids.CASE_PATTERN}$", max_length=ids.MAX_CASE_CHARS)]
    assurance_level: Literal["L2"]
    observed_channels: list[Literal["messages", "tools", "files"]]
    started_at: Moment
    finished_at: Moment
    events: Annotated[list[EvidenceEvent], Field(min_length=1, max_length=MAX_EVENTS)]

    @model_validator(mode="after")
    def _holds_together(self) -> "EvidenceDocument":
        if sorted(self.observed_channels) not in (["messages", "tools"], ["files", "messages", "tools"]):
            raise ValueError("observed_channels must hold messages and tools, and may hold files, each once")
        if self.finished_at < self.started_at:
            raise ValueError("the run finishes before it starts")
        if len(self.model_dump_json(exclude_unset=True).encode()) > MAX_DOCUMENT_BYTES:
            raise ValueError("the document is over 4 MiB")
        called: set[str] = set()
        unanswered: dict[str, str] = {}
        for place, event in enumerate(self.events):
            if (event.sequence, event.event_id) != (place, f"{self.run_id}:event:{place}"):
                raise ValueError(f"event {place} has the wrong sequence or event_id")
            if isinstance(event, ToolCall):
                if event.data.call_id in called:
                    raise ValueError(f"event {place} uses a call_id again")
                called.add(event.data.call_id)
                unanswered[event.data.call_id] = event.data.name
            elif isinstance(event, ToolResult) and unanswered.pop(event.data.call_id, None) != event.data.name:
                raise ValueError(f"event {place} answers no earlier, unanswered call of that name")
            elif isinstance(event, FileChange) and "files" not in self.observed_channels:
                raise ValueError(f"event {place} needs the files channel")
        return self


def faults_of(document: str | bytes) -> list[str]:
    """Each way in which a document's JSON breaks the contract, as one printable line."""
    try:
        EvidenceDocument.model_validate_json(document)
    except ValidationError as error:
        lines = (f"{'.'.join(map(str, fault['loc'])) or 'document'}: {fault['msg']}" for fault in error.errors())
        return [ascii(line.replace("Value error, ", "")[:300])[1:-1] for line in lines]
    return []
