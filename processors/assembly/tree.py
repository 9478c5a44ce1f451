"""A run's steps, each once and in an order that arrival can't change, and its spans as a tree."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_bridge.processors.model.steps import Kind, Step

SpanKey = tuple[str, str]


class Node(Struct, eq=False):
    """A span in its place. `step` is replaced, never changed, as logs and twins are folded in."""

    step: Step
    # Never before the parent's start, whatever the clocks say.
    start_ns: int
    end_ns: int
    parent: "Node | None" = None
    # The nearest agent span and tool span above it.
    agent_span: "Node | None" = None
    tool_span: "Node | None" = None
    agent: str = ""
    # Where the bridge saw a model call itself, the agent's own account of it.
    told: Step | None = None

    __repr__ = object.__repr__

    @property
    def scope(self) -> "Scope":
        """The run of an agent that it belongs to. Some emitters name the agent and give it no span."""
        return self.agent_span, self.agent


Scope = tuple[Node | None, str]


def are_rivals(first: Node, second: Node) -> bool:
    """They belong to two agents, so they are two operations however alike they look."""
    return bool(first.agent and second.agent) and first.agent != second.agent


def ancestors_of(nodes: Iterable[Node]) -> set[Node]:
    ancestors: set[Node] = set()
    for node in nodes:
        above = node.parent
        while above and above not in ancestors:
            ancestors.add(above)
            above = above.parent
    return ancestors


def distinct(steps: Iterable[Step]) -> list[Step]:
    """By start time, with ties broken by the records themselves. Resends are dropped; a reused id is not."""
    slots: dict[tuple[int, int, str, str, Kind, int], list[Step]] = {}
    for step in steps:
        key = (step.start_ns or step.end_ns, step.end_ns, step.trace_id, step.span_id, step.kind, step.order)
        slots.setdefault(key, []).append(step)
    ordered = []
    for key in sorted(slots):
        tied = slots[key]
        ordered += tied if len(tied) == 1 else _untie(tied)
    return ordered


def _untie(tied: list[Step]) -> list[Step]:
    if all(step == tied[0] for step in tied):
        return tied[:1]
    by_content: dict[bytes, Step] = {}
    for step in sorted(tied, key=lambda step: (step.position, step.export_run_id, step.export_case_id)):
        by_content[msgspec.msgpack.encode(replace(step, position=0, export_run_id="", export_case_id=""))] = step
    return [by_content[content] for content in sorted(by_content, key=lambda key: (by_content[key].position, key))]


def child_of(parent: Node | None, step: Step) -> Node:
    start = step.start_ns or step.end_ns
    if parent is None:
        return Node(step, start, max(start, step.end_ns), agent=step.agent)
    start, kind = max(start, parent.start_ns), parent.step.kind
    return Node(
        step,
        start,
        max(start, step.end_ns),
        parent,
        parent if kind is Kind.AGENT else parent.agent_span,
        parent if kind is Kind.TOOL else parent.tool_span,
        step.agent or parent.agent,
    )


class Tree:
    def __init__(self, steps: list[Step]) -> None:
        spans = [step for step in steps if step.is_span]
        first = {(step.trace_id, step.span_id): step for step in reversed(spans)}
        self.by_id: dict[SpanKey, Node] = {}
        self.nodes = [self._place(step, first) for step in spans]
        self._of_step = {id(step): node for step, node in zip(spans, self.nodes, strict=True)}

    def node_of(self, step: Step) -> Node:
        """The step as it was read, in its place. A log's is below its span."""
        if node := self._of_step.get(id(step)):
            return node if node.step is step else replace(node, step=step)
        return child_of(self.by_id.get((step.trace_id, step.span_id)), step)

    def _place(self, step: Step, first: dict[SpanKey, Step]) -> Node:
        by_id, key = self.by_id, (step.trace_id, step.span_id)
        if key in by_id and by_id[key].step is step:
            return by_id[key]
        above = (step.trace_id, step.parent_id)
        unplaced: dict[SpanKey, Step] = {}
        while above not in by_id and above in first and above not in unplaced and above != key:
            unplaced[above] = first[above]
            above = (step.trace_id, first[above].parent_id)
        parent = by_id.get(above)
        while unplaced:
            above, ancestor = unplaced.popitem()
            parent = by_id[above] = child_of(parent, ancestor)
        node = child_of(parent, step)
        by_id.setdefault(key, node)
        return node

    def of_kind(self, kind: Kind) -> list[Node]:
        return [node for node in self.nodes if node.step.kind is kind]

    def awaiting_parents(self, steps: list[Step]) -> list[Step]:
        """The spans whose parent, and the logs whose span, has not arrived: it is still running, or was lost."""
        opened = {step.trace_id: step.span_id for step in steps if step.kind is Kind.OPENED}

        def is_top(step: Step) -> bool:
            if step.trace_id in opened:
                return step.parent_id in ("", opened[step.trace_id])
            return not step.parent_id or step.remote_parent or (bool(step.run_id) and step.kind is not Kind.MODEL)

        return [node.step for node in self.nodes if node.parent is None and not is_top(node.step)] + [
            step
            for step in steps
            if step.kind is Kind.FRAGMENT
            and step.span_id not in ("", opened.get(step.trace_id))
            and (step.trace_id, step.span_id) not in self.by_id
        ]
