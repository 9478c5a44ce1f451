"""Joins the model calls that the bridge saw itself with the agent's own telemetry, and says where the two disagree.

The bridge's account leads, since it is what crossed the wire. The agent's gives the call its place and its agent.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import is_same_question, is_same_reply, said_in, says_more
from otel_bridge.processors.assembly.executions import call_in
from otel_bridge.processors.assembly.facts import JoinedCall
from otel_bridge.processors.assembly.matching import MAX_CANDIDATES, Caps
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.assembly.twins import have_distinct_ids
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.folding import merged
from otel_bridge.processors.model.steps import Call, Kind, Step, is_captured

# How far apart two hosts' clocks may be, for a match by what was said.
_CLOCK_SKEW_NS = 5 * 10**9
# A model call that one of these has not told at all is no sign that it hides anything.
_ENDS_WITHOUT_A_FLUSH = ("opencode",)


class Disagreement(NamedTuple):
    step: Step
    # Names a tool at most, and never holds content.
    words: str


def _gap_ns(first: Node, second: Node) -> int:
    """Negative where they overlap."""
    return max(first.start_ns, second.start_ns) - min(first.end_ns, second.end_ns)


def _is_same_exchange(seen: Node, told: Node) -> bool:
    if not any(map(is_captured, told.step.output)) or _gap_ns(seen, told) > _CLOCK_SKEW_NS:
        return False
    return is_same_reply(seen.step.output, told.step.output) and is_same_question(seen.step, told.step)


def _is_at_one_time(seen: Node, told: Node) -> bool:
    is_other_call = have_distinct_ids(seen.step, told.step) or not is_same_question(seen.step, told.step)
    return _gap_ns(seen, told) <= 0 and not is_other_call


def _was_announced(seen: Node, told: Node) -> bool:
    """The telemetry says only that a call is about to be made."""
    return told.step.piece is not None and 0 <= seen.start_ns - told.start_ns <= _CLOCK_SKEW_NS


# Tried in turn on the calls that are still single: what both must share, and what else must hold.
_PAIRINGS: tuple[tuple[Callable[[Step], Hashable], Callable[[Node, Node], bool]], ...] = (
    # The provider's id. Scripted models repeat theirs, so the nearest in time is taken.
    (lambda step: step.response_id, lambda seen, told: _gap_ns(seen, told) <= 0),
    (lambda step: step.response_id, lambda seen, told: is_same_question(seen.step, told.step)),
    # The same words, where the telemetry has no id or one of its own.
    (lambda step: True, _is_same_exchange),
    # Only the time, where the telemetry has no content or tells another reply.
    (lambda step: (step.side_call,), _was_announced),
    (lambda step: True, _is_at_one_time),
)


def join_witnesses(witnessed: list[Node], told: list[Node], caps: Caps) -> list[Node]:
    """One node for each call. Both lists are in order of start."""
    single, calls = list(told), list(told)
    for key_of, holds in _PAIRINGS if witnessed and told else ():
        candidates: dict[Hashable, list[Node]] = {}
        for node in single:
            # A client that retries inside one span shows only the try that worked.
            candidates.setdefault((key_of(node.step), node.step.error is None), []).append(node)
        left = []
        for seen in witnessed:
            key = key_of(seen.step)
            if not key or not _join_nearest(seen, candidates.get((key, seen.step.error is None), []), holds):
                left.append(seen)
        witnessed, single = left, [node for node in single if not node.step.is_witnessed]
    for seen in witnessed if len(single) > MAX_CANDIDATES else ():
        place = _place_among(single, seen)
        beyond = (single[at] for at in (place - MAX_CANDIDATES - 1, place + MAX_CANDIDATES) if 0 <= at < len(single))
        if any(_gap_ns(seen, node) <= 0 for node in beyond):
            caps.note(seen.step, "the agent's account of a recorded model call")
    _place_failed_tries(witnessed, calls)
    return calls + witnessed


def _place_failed_tries(untold: list[Node], calls: list[Node]) -> None:
    """A try that the telemetry leaves out was made by the agent whose span covers it and has the same input."""
    if not (failed := [seen for seen in untold if seen.step.error is not None]):
        return
    by_input = {node.step.input: node for node in calls if node.told}
    for seen in failed:
        if (node := by_input.get(seen.step.input)) and node.told and node.told.start_ns <= seen.end_ns <= node.end_ns:
            seen.parent, seen.agent_span, seen.tool_span = node.parent, node.agent_span, node.tool_span
            seen.agent = node.agent


def _place_among(nodes: list[Node], seen: Node) -> int:
    return bisect_left(nodes, seen.start_ns, key=lambda node: node.start_ns)


def _join_nearest(seen: Node, candidates: list[Node], holds: Callable[[Node, Node], bool]) -> bool:
    place = _place_among(candidates, seen)
    near = candidates[max(0, place - MAX_CANDIDATES) : place + MAX_CANDIDATES]
    near.sort(key=lambda node: abs(node.start_ns - seen.start_ns) + abs(node.end_ns - seen.end_ns))
    if (node := next((node for node in near if holds(seen, node)), None)) is None:
        return False
    candidates.remove(node)
    wire, node.told = seen.step, node.step
    step = merged(wire, node.step)
    # The fold prefers the longer account, but here a longer one is the agent's claim.
    is_whole = bool(wire.input) and not wire.notes
    node.step = replace(step, system=wire.system, input=wire.input, output=wire.output) if is_whole else step
    if node.start_ns <= seen.start_ns <= node.end_ns:
        node.start_ns = seen.start_ns
    return True


def has_own_account(steps: list[Step]) -> bool:
    """Whether the agent's telemetry tells what it did, so that a call which it lacks was left out."""
    told = (step for step in steps if step.kind in (Kind.MODEL, Kind.TOOL, Kind.FRAGMENT) and not step.is_witnessed)
    return any(step.kind is Kind.TOOL or any(map(is_captured, step.output)) for step in told)


def disagreements(steps: list[Step], models: list[Node], invocations: list[JoinedCall]) -> Iterator[Disagreement]:
    """Also marks each call that the telemetry leaves out."""
    if not any(node.step.is_witnessed for node in models) or not has_own_account(steps):
        return
    told_ids = {
        item.id
        for item in set().union(*(step.input for step in steps if not step.is_witnessed))
        if isinstance(item, Call) and item.id
    }
    loses_calls = any(step.dialect in _ENDS_WITHOUT_A_FLUSH for step in steps)
    told_names = {node: Counter(call.name for call in _told_calls(node)) for node in models}
    for invocation in invocations:
        request, asker = invocation.request, invocation.call.node
        is_asked_for = otel.FROM_HISTORY not in invocation.call.attributes and not request.hosted
        if not (asker and asker.step.is_witnessed and is_asked_for):
            continue
        told_names[asker][request.name] -= 1
        is_told = told_names[asker][request.name] >= 0 or request.id in told_ids or invocation.recorded is not None
        if invocation.span:
            if says_more(request, ran := call_in(invocation.span.step)) and ran.arguments != "{}":
                yield Disagreement(invocation.span.step, f"it gives `{request.name}` other arguments")
        # With tool spans alone, a call that never ran has no reason to be there.
        elif not is_told and (invocation.shown or _has_reply(asker.told)):
            invocation.call.attributes[otel.NOT_IN_TELEMETRY] = True
            if _has_reply(asker.told) or not loses_calls:
                yield Disagreement(asker.step, f"it leaves out a call of `{request.name}`")
    for node in models:
        if node.told and _has_reply(node.told):
            yield from _reply_disagreements(node, node.told)


def _has_reply(step: Step | None) -> bool:
    return step is not None and any(map(is_captured, step.output))


def _told_calls(node: Node) -> list[Call]:
    return [item for item in node.told.output if isinstance(item, Call)] if node.told else []


def _reply_disagreements(node: Node, told: Step) -> Iterator[Disagreement]:
    if said_in(told.output) not in said_in(node.step.output):
        yield Disagreement(told, "it gives a reply other words")
    asked = [item for item in node.step.output if isinstance(item, Call)]
    for call in _told_calls(node):
        namesakes = [other for other in asked if other.name == call.name]
        if not namesakes:
            yield Disagreement(told, f"it adds a call of `{call.name}`")
        elif all(says_more(call, other) or says_more(other, call) for other in namesakes):
            yield Disagreement(told, f"it gives `{call.name}` other arguments")
