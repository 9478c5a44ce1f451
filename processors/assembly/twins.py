"""Whether two spans tell of one model call, as when a framework and its client are both instrumented."""

from functools import cached_property

from otel_bridge.processors.assembly.equivalence import is_same_question, is_same_reply, said_in
from otel_bridge.processors.assembly.matching import Caps, MatchRule, grouped, is_same, layer_of
from otel_bridge.processors.assembly.tree import Node, are_rivals
from otel_bridge.processors.model.folding import merged
from otel_bridge.processors.model.steps import Step, is_captured


def have_distinct_ids(first: Step, second: Step) -> bool:
    return bool(first.response_id and second.response_id) and first.response_id != second.response_id


class _Twins:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.spans = [node]
        self.layers = {layer_of(node.step)}
        self.was_heard = node.step.is_heard_later

    def is_over(self, node: Node) -> bool:
        return self.node.end_ns < node.step.start_ns and bool(self.node.step.output)

    def match(self, node: Node) -> bool:
        return is_same(_RULES, _ModelPair(self, node))

    def take(self, node: Node) -> None:
        """The later span is nearer the wire, so it knows best what the model was sent."""
        kept, mine, its = self.node, self.node.step, node.step
        is_leading = mine.is_inferred > its.is_inferred or (bool(its.input) and mine.is_inferred == its.is_inferred)
        kept.step = merged(its, mine) if is_leading else merged(mine, its)
        kept.start_ns, kept.end_ns = max(kept.start_ns, node.start_ns), max(kept.end_ns, node.end_ns)
        if node.agent and not kept.agent:
            kept.agent, kept.agent_span = node.agent, node.agent_span
        kept.tool_span = kept.tool_span or node.tool_span
        self.spans.append(node)
        self.was_heard |= its.is_heard_later
        self.layers.add(layer_of(its))


class _ModelPair:
    """A model call, and a span that starts no earlier."""

    def __init__(self, twins: _Twins, node: Node) -> None:
        self.first, self.second = twins.node, node
        mine, its = self.mine, self.its = twins.node.step, node.step
        is_nested = node.parent is twins.spans[-1]
        # One is the other's child, or they come from two instrumentors.
        self.is_layered = is_nested or layer_of(its) not in twins.layers
        self.overlap = (
            is_nested or (its.start_ns < mine.end_ns and mine.start_ns < its.end_ns) or its.start_ns == mine.start_ns
        )
        self.same_id = bool(mine.response_id) and mine.response_id == its.response_id
        self.both_have_ids = bool(mine.response_id and its.response_id)

    @property
    def only_one_failed(self) -> bool:
        """A span with no content says nothing of how the call went."""
        fine = self.mine if self.mine.error is None else self.its
        return (self.mine.error is None) != (self.its.error is None) and bool(fine.input or fine.output)

    @cached_property
    def one_is_silent(self) -> bool:
        return not (any(map(is_captured, self.mine.output)) and any(map(is_captured, self.its.output)))

    @cached_property
    def same_reply(self) -> bool:
        return not self.one_is_silent and is_same_reply(self.mine.output, self.its.output)

    @property
    def replies_agree(self) -> bool:
        return self.one_is_silent or self.same_reply

    @property
    def same_question(self) -> bool:
        return is_same_question(self.mine, self.its)

    @property
    def same_request(self) -> bool:
        return bool(self.its.input) and self.mine.input == self.its.input


_RULES: tuple[MatchRule[_ModelPair], ...] = (
    MatchRule(False, "A call that failed and one that worked are a retry.", lambda pair: pair.only_one_failed),
    MatchRule(
        False,
        "Two agents of one emitter each make their own calls.",
        lambda pair: not pair.is_layered and are_rivals(pair.first, pair.second),
    ),
    MatchRule(
        False,
        "The provider gave two ids, so it answered twice, however the spans nest.",
        lambda pair: have_distinct_ids(pair.mine, pair.its),
    ),
    MatchRule(
        False,
        "Scripted and cached models repeat their ids: one emitter, at two times and in two traces, made two calls.",
        lambda pair: not (pair.is_layered or pair.overlap) and pair.mine.trace_id != pair.its.trace_id and pair.same_id,
    ),
    MatchRule(
        True,
        "Two layers give one id at one time: a framework and its client.",
        lambda pair: pair.same_id and pair.overlap and pair.is_layered,
    ),
    MatchRule(
        True,
        "One id, question and reply at one time: an instrumentor was installed twice.",
        lambda pair: pair.same_id and pair.overlap and pair.same_reply and pair.same_question,
    ),
    MatchRule(
        True,
        "One id and request, or one id and question in two layers: LiteLLM's raw span, or a log sent afterwards.",
        lambda pair: (
            pair.same_id and pair.replies_agree and (pair.same_request or (pair.is_layered and pair.same_question))
        ),
    ),
    MatchRule(False, "An id alone makes no match.", lambda pair: pair.both_have_ids),
    MatchRule(
        True,
        "Two layers at one time, and nothing in them differs. Anthropic's client adds a span with no content.",
        lambda pair: pair.overlap and pair.is_layered and pair.replies_agree and pair.same_question,
    ),
    MatchRule(False, "Two layers at one time, with other words.", lambda pair: pair.overlap and pair.is_layered),
    MatchRule(
        False,
        "Within one layer, only spans of one agent with the very same request can be one call.",
        lambda pair: not pair.same_request or pair.first.agent_span is not pair.second.agent_span,
    ),
    MatchRule(True, "One request and reply at one time.", lambda pair: pair.overlap and pair.same_reply),
    MatchRule(
        True,
        "Logfire sends a streamed reply in a span of its own, after the request's.",
        lambda pair: not pair.mine.output and pair.mine.error is None and pair.its.output,
    ),
)


def without_twins(nodes: list[Node], caps: Caps) -> list[Node]:
    """`nodes` are in order of start. The first span of each call comes to stand for all of them."""
    calls = grouped(nodes, _Twins, lambda node: node.step.response_id, lambda node: node.parent, caps)
    return _without_echoes(calls)


def _without_echoes(calls: list[_Twins]) -> list[Node]:
    """An observer that reads a stream slowly hears of a reply after the span that recorded it has ended."""
    if not any(call.was_heard for call in calls):
        return [call.node for call in calls]
    nodes = []
    unheard: dict[str, list[Node]] = {}
    for call in calls:
        node, step = call.node, call.node.step
        alike = unheard.setdefault(said_in(step.output), [])
        if len(call.spans) == 1 and call.was_heard:
            if recorded := next((other for other in alike if _is_echo(step, other.step)), None):
                alike.remove(recorded)
                recorded.step = merged(recorded.step, step)
                continue
        elif not call.was_heard:
            alike.append(node)
        nodes.append(node)
    return nodes


def _is_echo(heard: Step, recorded: Step) -> bool:
    if have_distinct_ids(heard, recorded) or not any(map(is_captured, recorded.output)):
        return False
    return is_same_reply(heard.output, recorded.output) and is_same_question(heard, recorded)
