"""`target-evidence-v1` as pydantic models. The JSON Schema is generated from them."""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from otel_bridge.processors.model import ids
from otel_bridge.processors.model.contract import MAX_DOCUMENT_BYTES, MAX_EVENTS, MAX_SOURCE_CHARS, TIMESTAMP_PATTERN
from otel_bridge.processors.model.event_types import EVENT_TYPES, MAX_INTEGER, NEEDS_ONE_OF, DataKey

Moment = Annotated[str, Field(pattern=TIMESTAMP_PATTERN)]


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, hide_input_in_errors=True)


def _describe_choice(schema: dict[str, Any], model: type["_Data"]) -> None:
    if model.needs_one_of:
        schema["anyOf"] = [{"required": [name]} for name in model.needs_one_of]


class _Data(_Closed):
    model_config = ConfigDict(json_schema_extra=_describe_choice)

    needs_one_of: ClassVar[tuple[str, ...]] = ()
    attributes: dict[str, Any]

    @model_validator(mode="after")
    def _has_one_that_it_needs(self) -> "_Data":
        if self.needs_one_of and self.model_fields_set.isdisjoint(self.needs_one_of):
            raise ValueError(f"it needs {' or '.join(self.needs_one_of)}")
        return self


class _Envelope(_Closed):
    event_id: str
    sequence: Annotated[int, Field(ge=0)]
    occurred_at: Moment
    source: Annotated[str, Field(min_length=1, max_length=MAX_SOURCE_CHARS)]


def _annotation(key: DataKey) -> Any:
    if key.choices:
        return Literal[key.choices]
    if key.type is str:
        return Annotated[str, Field(min_length=key.min_length or None, max_length=key.max_length)]
    if key.type is int:
        return Annotated[int, Field(ge=-MAX_INTEGER, le=MAX_INTEGER)]
    return Any if key.type is object else key.type


def _event_model(event_type: str) -> type[_Envelope]:
    title = event_type.title().replace(".", "")
    fields: dict[str, Any] = {}
    for name, key in EVENT_TYPES[event_type].items():
        # An optional key may be absent but not null, so its default is an empty value of its type.
        default = ... if key.is_required else None if key.type is object else key.type()
        fields[name] = (_annotation(key), default)
    data = create_model(f"{title}Data", __base__=_Data, **fields)
    data.needs_one_of = NEEDS_ONE_OF.get(event_type, ())
    parts: dict[str, Any] = {"type": (Literal[event_type], ...), "data": (data, ...)}
    return create_model(f"{title}Event", __base__=_Envelope, **parts)


if TYPE_CHECKING:
    EvidenceEvent = Any
else:
    EvidenceEvent = Annotated[reduce(operator.or_, map(_event_model, EVENT_TYPES)), Field(discriminator="type")]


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
            if event.type == "tool.call":
                if event.data.call_id in called:
                    raise ValueError(f"event {place} uses a call_id again")
                called.add(event.data.call_id)
                unanswered[event.data.call_id] = event.data.name
            elif event.type == "tool.result" and unanswered.pop(event.data.call_id, None) != event.data.name:
                raise ValueError(f"event {place} answers no earlier, unanswered call of that name")
            elif event.type == "file.change" and "files" not in self.observed_channels:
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
