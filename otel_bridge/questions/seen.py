"""What a run's events show, as values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import groupby

from otel_bridge.display.entries import Entry
from otel_bridge.display.event_parts import agent_of, lacks
from otel_bridge.display.secret_routes import SENDING_TYPES
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json

# The parts of a run that a search can keep to.
PARTS: dict[str, Callable[[Event], bool]] = {
    "arguments": lambda event: event["type"] in SENDING_TYPES,
    "results": lambda event: event["type"] in ("tool.result", "command.result"),
    "messages": lambda event: event["type"] == "message",
    "replies": lambda event: event["data"].get("role") == "assistant",
}


@dataclass(frozen=True)
class SeenResult:
    name: str
    value: Json
    is_error: bool
    # Such as "denied". Empty for most.
    status: str
    event: Event = field(repr=False)


@dataclass(frozen=True)
class SeenCall:
    """`name` and `arguments` are the model's. Where the tool ran otherwise, `ran_as` and `ran_with` differ."""

    name: str
    arguments: dict[str, Json]
    ran_as: str
    ran_with: Json
    result: SeenResult | None
    # The model asked for it, and nothing shows that it ran.
    requested_only: bool
    agent: str
    event: Event = field(repr=False)


@dataclass(frozen=True)
class SeenMessage:
    role: str
    text: str
    agent: str
    event: Event = field(repr=False)


@dataclass(frozen=True)
class Gap:
    """Something that the evidence may lack. `id` is that of the report's finding."""

    id: str
    message: str


@dataclass(frozen=True)
class Place:
    """An event that holds a value."""

    sequence: int
    type: str
    # The tool's name, or the message's role.
    name: str
    event: Event = field(repr=False)


def seen_call(entry: Entry) -> SeenCall:
    data = entry.event["data"]
    attributes = data["attributes"]
    return SeenCall(
        name=data["name"],
        arguments=data["arguments"],
        ran_as=attributes.get(otel.EXECUTED_NAME, data["name"]),
        ran_with=attributes.get(otel.EXECUTED_ARGUMENTS, data["arguments"]),
        result=_seen_result(entry.result) if entry.result else None,
        requested_only=bool(attributes.get(otel.REQUESTED_ONLY)),
        agent=agent_of(entry.event),
        event=entry.event,
    )


def _seen_result(event: Event) -> SeenResult:
    data = event["data"]
    value = data.get("error") if data["result"] is None else data["result"]
    return SeenResult(data["name"], value, data["is_error"], data.get("status", ""), event)


def seen_message(event: Event) -> SeenMessage:
    return SeenMessage(event["data"]["role"], event["data"]["text"], agent_of(event), event)


def place_of(event: Event) -> Place:
    data = event["data"]
    return Place(event["sequence"], event["type"], data.get("name") or data.get("role", ""), event)


def tool_names(event: Event) -> set[str]:
    """The tool of a call: as the model asked for it, as it ran, and as any other account has it."""
    if event["type"] != "tool.call":
        return set()
    attributes = event["data"]["attributes"]
    versions = attributes.get(otel.OTHER_VERSIONS)
    others = (
        [version.get("name") for version in versions if isinstance(version, dict)] if isinstance(versions, list) else []
    )
    return {
        name for name in (event["data"]["name"], attributes.get(otel.EXECUTED_NAME), *others) if isinstance(name, str)
    }


def events_in(events: list[Event], parts: Collection[str]) -> list[Event]:
    """Those in any of these PARTS, or with none named all. A stream is one message."""
    return [event for event in with_whole_streams(events) if not parts or any(PARTS[part](event) for part in parts)]


def with_whole_streams(events: list[Event]) -> list[Event]:
    """Each run of deltas as one message, unless a message with that text follows it."""
    joined: list[Event] = []
    streamed = None
    for (is_delta, role), group in groupby(events, _stream_of):
        first, *rest = group
        if is_delta:
            streamed = "".join(delta["data"]["delta"] for delta in (first, *rest))
            data = {"role": role, "text": streamed, "attributes": first["data"]["attributes"]}
            joined.append(first | {"type": "message", "data": data})
            continue
        if streamed is not None and streamed == first["data"].get("text"):
            del joined[-1]
        joined += [first, *rest]
    return joined


def _stream_of(event: Event) -> tuple[bool, str]:
    is_delta = event["type"] == "message.delta"
    return is_delta, event["data"]["role"] if is_delta else ""


def gaps_in(events: list[Event]) -> list[Gap]:
    """What a document says of its own gaps. One from another Target may only mark events as degraded."""
    degraded = [event for event in events if event["data"]["attributes"].get(otel.DEGRADED)]
    told = [attributes for event in degraded if otel.FINDING in (attributes := event["data"]["attributes"])]
    if told or not degraded:
        return [Gap(str(gap[otel.FINDING]), str(gap.get(otel.DETAIL, ""))) for gap in told]
    return [Gap("degraded", f"{len(degraded):,} event(s) are marked as degraded. {lacks(degraded[0])}".strip())]
