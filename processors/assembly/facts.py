"""What happened in a run, before it is numbered and cut to the contract's size."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import Struct, field

from otel_bridge.processors.assembly.executions import Execution
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, shorten
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Call, Item, Result

T = TypeVar("T")


class Fact(Struct, eq=False):
    """One event to be."""

    type: str
    # The event's `data`, without its attributes.
    data: dict[str, Json]
    time_ns: int
    # The span that showed it. A fact recorded by hand has none, but a `source`.
    node: Node | None
    attributes: dict[str, Json] = field(default_factory=dict)
    # Its causes, which come first whatever the clocks say.
    after: "list[Fact]" = field(default_factory=list)
    source: str = ""
    # The opt-in fields whose content it lacks.
    missing: tuple[str, ...] = ()

    __repr__ = object.__repr__


class JoinedCall(Struct, eq=False):
    """One tool call, joined from the model's request, the tool's span, later history and manual events."""

    request: Call
    call: Fact
    answer: Fact | None = None
    # The result as the model was first shown it, and when.
    shown: Result | None = None
    shown_ns: int = 0
    execution: Execution | None = None
    # History has it under another id.
    is_renamed: bool = False
    # The `data` of a result recorded by hand.
    recorded: dict[str, Json] | None = None
    # Somebody was asked, and refused it.
    is_denied: bool = False
    # The lifecycle events that concern it.
    remarks: list[Fact] = field(default_factory=list)

    __repr__ = object.__repr__

    @property
    def span(self) -> Node | None:
        return self.execution.node if self.execution else None

    def answered(self, time_ns: int, node: Node | None) -> Fact:
        if self.answer is None:
            self.answer = Fact("tool.result", {}, time_ns, node, after=[self.call])
        return self.answer


class Ledger:
    """The facts found so far."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self.invocations: list[JoinedCall] = []
        # The items that the facts are known to hold.
        self.told: set[Item] = set()

    def add(self, fact: Fact) -> Fact:
        self.facts.append(fact)
        return fact

    def invoke(self, request: Call, time_ns: int, node: Node | None) -> JoinedCall:
        self.invocations.append(invocation := JoinedCall(request, self.add(Fact("tool.call", {}, time_ns, node))))
        return invocation

    def answer(self, invocation: JoinedCall, time_ns: int, node: Node | None) -> Fact:
        return invocation.answer or self.add(invocation.answered(time_ns, node))


def model_of(node: Node) -> dict[str, Json]:
    """The attribute that names the model of a call, where that is known."""
    return {otel.MODEL: shorten(node.step.model, MAX_NAME_CHARS)} if node.step.model else {}


def causes_first(things: Iterable[T], causes: Callable[[T], list[T]]) -> list[T]:
    """The given order, except that each thing's causes are brought before it. A circle of causes is cut."""
    ordered: list[T] = []
    met: set[T] = set()
    for thing in things:
        if thing in met:
            continue
        met.add(thing)
        if met.issuperset(causes(thing)):
            ordered.append(thing)
            continue
        stack = [(thing, iter(causes(thing)))]
        while stack:
            if (cause := next((cause for cause in stack[-1][1] if cause not in met), None)) is None:
                ordered.append(stack.pop()[0])
            else:
                met.add(cause)
                stack.append((cause, iter(causes(cause))))
    return ordered
