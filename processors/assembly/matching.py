"""Groups the spans that tell of one operation, by a table of rules.

Matching is guesswork. A wrong guess loses nothing: whatever a folded span alone says is kept by `leftovers`.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model.steps import Kind, Step

# How many candidates a search tries, so that its time stays linear. One that gives up early says so in `Caps`.
MAX_CANDIDATES = 64

Layer = tuple[str, str, str, bool]
PairT = TypeVar("PairT")


class Caps:
    """The steps for which a search stopped at its limit, so that something may be told twice or paired wrongly."""

    def __init__(self) -> None:
        self.reached: list[tuple[Step, str]] = []

    def note(self, step: Step, search: str) -> None:
        self.reached.append((step, search))


@dataclass(frozen=True)
class MatchRule(Generic[PairT]):
    is_same: bool
    reason: str
    applies: Callable[[PairT], object]


def is_same(rules: Sequence[MatchRule[PairT]], pair: PairT) -> bool:
    """The first rule that applies decides. Where none does, they are two."""
    for rule in rules:
        if rule.applies(pair):
            return rule.is_same
    return False


def layer_of(step: Step) -> Layer:
    """Two spans of one layer are two operations. An emitter that sends content and an empty span is two layers."""
    return step.emitter, step.dialect, step.mcp_side, step.kind is Kind.MODEL and not (step.input or step.output)


class Accounts(Protocol):
    """The spans of one operation."""

    spans: list[Node]

    def is_over(self, node: Node) -> bool:
        """Neither this span nor any that starts later can be one of them, but by its id or its parent."""

    def match(self, node: Node) -> bool: ...

    def take(self, node: Node) -> None: ...


AccountsT = TypeVar("AccountsT", bound=Accounts)


def grouped(
    nodes: Iterable[Node],
    begin: Callable[[Node], AccountsT],
    key_of: Callable[[Node], Hashable],
    above: Callable[[Node], Node | None],
    caps: Caps,
) -> list[AccountsT]:
    """`nodes` are in order of start. Each is tried with the group of its key, that above it, and those running."""
    groups: list[AccountsT] = []
    by_key: dict[Hashable, AccountsT] = {}
    by_node: dict[Node | None, AccountsT] = {}
    running: deque[AccountsT] = deque()
    # For each layer, when the last of its groups that were crowded out ends.
    crowded_out: dict[Layer, int] = {}
    for node in nodes:
        while running and running[0].is_over(node):
            running.popleft()
        key = key_of(node)
        candidates = (by_key.get(key), by_node.get(above(node)), *running)
        if group := next((other for other in candidates if other and other.match(node)), None):
            group.take(node)
        else:
            if any(end > node.start_ns and layer != layer_of(node.step) for layer, end in crowded_out.items()):
                caps.note(node.step, "the other spans of one call")
            groups.append(group := begin(node))
            running.append(group)
            if len(running) > MAX_CANDIDATES:
                first = running.popleft().spans[0]
                if len(crowded_out) < MAX_CANDIDATES or layer_of(first.step) in crowded_out:
                    crowded_out[layer_of(first.step)] = max(first.end_ns, crowded_out.get(layer_of(first.step), 0))
        by_node[node] = group
        if key:
            by_key[key] = group
    return groups
