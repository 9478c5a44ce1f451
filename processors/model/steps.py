"""What a record showed, in no dialect: a step, holding items of conversation.

These types are also the stored form, by position. Add fields only at the end, with a default, and never
reuse a tag or an enum's value. None always means "not captured", which differs from empty.
"""

from enum import Enum, IntEnum
from typing import Final, Literal, TypeAlias

from msgspec import Struct

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
# How a call ended where the tool did not run to its end: it was refused, waits for approval, or was cancelled.
Outcome: TypeAlias = Literal["", "denied", "paused", "cancelled"]

# The instrumentation scope of the spans that the bridge makes of the model calls which it passes on.
WITNESS_SCOPE: Final = "otel_bridge.model_proxy"
# The dialect of a record that none knew, and that was read by its shape.
INFERRED_DIALECT: Final = "inferred"


class _Item(Struct, tag_field="item", frozen=True, array_like=True, cache_hash=True, gc=False):
    __repr__ = object.__repr__


class Text(_Item, frozen=True, tag=0):
    role: Role
    text: str | None
    # "" for ordinary text; else "reasoning", "media", "refusal", "compaction" or the emitter's own role.
    kind: str = ""
    # Which of a reply's alternatives this belongs to.
    choice: int = 0


class Call(_Item, frozen=True, tag=1):
    id: str
    name: str
    # The JSON text of an object.
    arguments: str | None
    # The provider runs it, not the agent.
    hosted: bool = False
    choice: int = 0
    # The MCP server or the namespace that it went to.
    server: str = ""
    # Set where it is no tool's call: "retrieval", "create_memory", "resources/read", "web_search" and the like.
    operation: str = ""
    # The emitter sent only some of the arguments, or cut them. A cut text ends in "…", and perhaps a count.
    is_partial: bool = False


class Result(_Item, frozen=True, tag=2):
    id: str
    # Only needed where there is no id.
    name: str
    # JSON text if `structured`, else plain text.
    value: str | None
    structured: bool = False
    is_error: bool = False
    status: Outcome = ""
    exit_code: int | None = None
    # The tool ran to its end, but the emitter cut its result or left it out.
    is_partial: bool = False


class ManualEvent(_Item, frozen=True, tag=3):
    """An event of the contract, recorded by hand."""

    type: str
    # The JSON text of the event's `data`.
    data: str


class Topic(str, Enum):
    """What a Detail tells of. Each but the last three becomes the lifecycle event of that name."""

    # `name` is the tool's, and `value` its whole definition.
    TOOL_DEFINITION = "tool_definition"
    # `name` is the tool's. An answer's `status` is "approved" or "denied".
    APPROVAL_REQUEST = "approval_request"
    APPROVAL_ANSWER = "approval_answer"
    # `name` is the guardrail's, and `status` is "passed" or "triggered" where that is known.
    GUARDRAIL = "guardrail"
    # `name` is the agent that takes over.
    HANDOFF = "handoff"
    # What no reader took. `name` is its key, and `value` all or a part of what the key held.
    UNREAD = "unread_content"
    # A short scalar that describes the run. `name` is its key.
    LABEL = "label"
    # An adapter's own attribute, for each event of its step. `name` is its key.
    ATTRIBUTE = "attribute"
    # The run `name` really gave what this run's history retells. `call_id` is the digest of that.
    EARLIER_TURN = "earlier_turn"


class Detail(_Item, frozen=True, tag=4):
    """A fact that is no message, call or result."""

    topic: Topic
    name: str
    # JSON text.
    value: str = "null"
    status: str = ""
    # The call that it concerns.
    call_id: str = ""


Item: TypeAlias = Text | Call | Result | ManualEvent | Detail


class Kind(IntEnum):
    # Not GenAI, or a chain step that only repeats the conversation. It links its children to their run.
    OTHER = 0
    MODEL = 1
    # `output` holds the Call, then the Result if the span has one.
    TOOL = 2
    AGENT = 3
    # A log: part of what the span with the same id showed.
    FRAGMENT = 4
    # `output` holds one Event; `emitter` is its source and `order` its place.
    MANUAL = 5
    # The bridge opened this trace for the run that the step names.
    OPENED = 6
    # No span at all, only `notes` and `details`. A log's has the id of the log's span.
    NOTICE = 7


_SPAN_KINDS: Final = frozenset({Kind.OTHER, Kind.MODEL, Kind.TOOL, Kind.AGENT})
# The operation of each kind of span, where its emitter names none.
OPERATIONS: Final = {Kind.MODEL: "chat", Kind.TOOL: "execute_tool", Kind.AGENT: "invoke_agent"}


# The operation of a step that holds only what a coding agent was told.
PROMPT_OPERATION: Final = "prompt"


class PieceOf(IntEnum):
    PROMPT = 0
    # These three are of a model call. A span, which may hold all of it, counts as its request.
    REQUEST = 1
    REPLY = 2
    # There may be several, which follow each other.
    REPLY_TEXT = 3
    TOOL = 4


class CallPiece(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Marks one of the records that together tell one call. Its numbers are checksums of ids, and 0 is none."""

    of: PieceOf
    # Records that share one of these are of one call.
    ties: tuple[int, ...] = ()
    # Failing that, so are those that follow each other in one lane.
    lane: int = 0
    # For a tool, a tie of the model call that asked for it.
    asked_by: int = 0


class Loss(str, Enum):
    """What a reader could not take from a record. Each becomes the finding with that id."""

    DROPPED_ATTRIBUTES = "dropped_attributes"
    DROPPED_EVENTS = "dropped_events"
    CUT_JSON = "cut_json"
    BY_REFERENCE = "content_by_reference"
    REFUSED = "refused_records"
    INVALID_TEXT = "invalid_unicode"
    INVALID_ID = "invalid_run_or_case_id"
    UNKNOWN_DIALECT = "unknown_dialect"
    NOT_OBSERVABLE = "not_observable"
    # Content in an attribute that the emitter's content switch doesn't cover. Reported only where capture is off.
    LEAK = "content_leak"
    # The wait for a run's telemetry ended before it was whole, or the run was cut off.
    INTERRUPTED = "interrupted"
    # An exporter on the caller's provider gets content that is not redacted.
    RAW_EXPORTER = "unredacted_exporter"
    # A stored row no longer matches its checksum, or can't be decoded.
    DAMAGED = "damaged_record"
    # A model call was passed on, but not recorded whole.
    NOT_RECORDED = "model_call_not_recorded"


class Note(Struct, frozen=True, array_like=True, gc=False):
    loss: Loss
    # Attribute names, a reason or a sentence. Never content.
    detail: str = ""
    count: int = 1


class Step(Struct, array_like=True, omit_defaults=True, gc=False):
    trace_id: str
    span_id: str
    parent_id: str
    start_ns: int
    end_ns: int
    kind: Kind = Kind.OTHER
    # Named by the record itself.
    run_id: str = ""
    case_id: str = ""
    # Named by its resource or its export.
    export_run_id: str = ""
    export_case_id: str = ""
    # Its parent is in another process, so it may be the top of all that is sent.
    remote_parent: bool = False
    # Set, perhaps to "", where the span failed.
    error: str | None = None
    notes: tuple[Note, ...] = ()
    name: str = ""
    operation: str = ""
    # The instrumentation scope, its version, and the dialect that read the record.
    emitter: str = ""
    version: str = ""
    dialect: str = ""
    system: tuple[Item, ...] = ()
    input: tuple[Item, ...] = ()
    output: tuple[Item, ...] = ()
    agent: str = ""
    model: str = ""
    response_id: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    # A checksum of the conversation's id, which only has to tell conversations apart.
    conversation: int = 0
    # "client" or "server" on an MCP span.
    mcp_side: str = ""
    # The emitter's own number for a log's message, or a manual event's place.
    order: int = 0
    # A log's place among those of its span and time in one export, and how many equal ones came before it.
    position: int = 0
    occurrence: int = 0
    # What it showed beside the conversation: Details, and the items of an account that differs from the leading one.
    details: tuple[Item, ...] = ()
    # What a model call was for, where it is no turn of the conversation: "title", "routing" or "summary".
    side_call: str = ""
    # Its input or its reply was read by its shape, from a key that no dialect knows.
    is_inferred: bool = False
    # The run of its session, where that stands in for its trace's; and of the session that started that one.
    session_run: str = ""
    parent_session_run: str = ""
    # Once pieces are joined, only a model call that was announced, and never told, still has one.
    piece: CallPiece | None = None
    # Its times are those at which an observer heard of it, which may be after it had ended.
    is_heard_later: bool = False

    __repr__ = object.__repr__

    @property
    def is_span(self) -> bool:
        return self.kind in _SPAN_KINDS

    @property
    def is_witnessed(self) -> bool:
        """The bridge saw this model call itself, and did not learn of it from the agent."""
        return self.emitter == WITNESS_SCOPE and self.kind is Kind.MODEL

    @property
    def is_unfinished(self) -> bool:
        """Its span was still open when the run was sealed."""
        return bool(self.notes) and any(note.loss is Loss.INTERRUPTED for note in self.notes)

    def note(self, loss: Loss, detail: str = "", count: int = 1) -> None:
        self.notes += (Note(loss, detail, count),)


def notice(*notes: Note, time_ns: int = 0, run_id: str = "", case_id: str = "") -> Step:
    """A step that stands for no record, and says something of its run."""
    return Step("", "", "", time_ns, time_ns, Kind.NOTICE, run_id, case_id, notes=notes)


def is_captured(item: Item) -> bool:
    """Whether the item has its content, and is no mere outline of it."""
    if isinstance(item, Text):
        return item.text is not None
    if isinstance(item, Call):
        return item.arguments is not None
    return not isinstance(item, Result) or item.value is not None
