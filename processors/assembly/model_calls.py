"""One node for each model call: a span's logs are folded into it, and so are its twins from other instrumentors."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import arguments_agree, is_same_call
from otel_bridge.processors.assembly.facts import causes_first
from otel_bridge.processors.assembly.inputs import only_answers
from otel_bridge.processors.assembly.tree import Node, SpanKey, Tree, are_rivals, child_of
from otel_bridge.processors.model.folding import fuller
from otel_bridge.processors.model.steps import Call, Item, Kind, Result, Step, Text, is_captured

# How many overlapping calls are tried as a span's twin, besides its parent and those with its response id.
_NEIGHBOURS = 64


def model_calls(tree: Tree, steps: list[Step]) -> list[Node]:
    """In causal order. Also folds logs into the tool and agent spans that they describe."""
    # Each emitter, in each dialect, gives an account of its own.
    logs: dict[tuple[SpanKey, str, str], list[Step]] = {}
    for step in steps:
        if step.kind is Kind.FRAGMENT:
            logs.setdefault(((step.trace_id, step.span_id), step.emitter, step.dialect), []).append(step)
    spanless = [node for key, group in logs.items() for node in _attach(tree.by_id.get(key[0]), group)]
    nodes = sorted(tree.of_kind(Kind.MODEL) + spanless, key=_start)
    return _replies_first(sorted(_fold_twins(nodes), key=_start))


def _start(node: Node) -> tuple[int, int, int]:
    return node.start_ns, node.step.start_ns, len(node.step.input)


def merge(step: Step, other: Step) -> Step:
    """Two accounts of one operation. Each side of it comes from the fuller one, or else from the first."""
    return replace(
        step,
        system=fuller(step.system, other.system),
        input=fuller(step.input, other.input),
        output=fuller(step.output, other.output),
        error=step.error or (step.error if other.error is None else other.error),
        agent=step.agent or other.agent,
        model=step.model or other.model,
        response_id=step.response_id or other.response_id,
        input_tokens=step.input_tokens or other.input_tokens,
        output_tokens=step.output_tokens or other.output_tokens,
        notes=step.notes + other.notes,
    )


def _attach(owner: Node | None, logs: list[Step]) -> Iterator[Node]:
    """Folds logs into their span. Yields the model calls that have no span of their own."""
    kind = owner.step.kind if owner else Kind.OTHER
    groups = [logs] if kind is Kind.MODEL and sum(bool(log.input and log.output) for log in logs) < 2 else _split(logs)
    for group in groups:
        step = _joined(group)
        if owner and kind is Kind.TOOL and not any(isinstance(item, Text) for item in step.input + step.output):
            items = step.input + step.output
            calls = [item for item in items + owner.step.output if isinstance(item, Call)]
            results = [item for item in items if isinstance(item, Result)]
            owner.step = merge(owner.step, replace(step, input=(), output=(*calls[:1], *results[:1]) if calls else ()))
        elif owner and (
            (kind is Kind.MODEL and group is groups[-1]) or (kind is Kind.AGENT and step.operation == "invoke_agent")
        ):
            owner.step = merge(owner.step, step)
            if kind is Kind.MODEL and len(groups) > 1:
                owner.start_ns = max(owner.start_ns, step.start_ns)
        else:
            yield child_of(owner, step)


def _split(logs: list[Step]) -> list[list[Step]]:
    """An input after a reply starts the next call."""
    groups: list[list[Step]] = []
    for log in logs:
        if not groups or (groups[-1][-1].output and (log.input or log.system)):
            groups.append([])
        groups[-1].append(log)
    return groups


def _joined(logs: list[Step]) -> Step:
    step = logs[0]
    for log in logs[1:]:
        if log.error is not None or log.notes or log.response_id or log.model:
            step = merge(step, log)
    inputs = sorted(logs, key=lambda log: log.order)
    return replace(
        step,
        kind=Kind.MODEL,
        start_ns=logs[0].start_ns or logs[0].end_ns,
        end_ns=logs[-1].start_ns or logs[-1].end_ns,
        system=tuple(chain.from_iterable(log.system for log in inputs)),
        input=tuple(chain.from_iterable(log.input for log in inputs)),
        output=tuple(chain.from_iterable(log.output for log in logs)),
    )


def layer_of(step: Step) -> tuple[str, str, str, bool]:
    """Two spans of one layer are two operations. An emitter that sends content and an empty span is two layers."""
    return step.emitter, step.dialect, step.mcp_side, step.kind is Kind.MODEL and not (step.input or step.output)


class _Twins:
    def __init__(self, node: Node) -> None:
        self.node = self.innermost = node
        self.layers = {layer_of(node.step)}

    def take(self, node: Node) -> None:
        """The later span is nearer the wire, so it knows best what the model was sent."""
        kept, mine, its = self.node, self.node.step, node.step
        kept.step = merge(its, mine) if its.input else merge(mine, its)
        kept.start_ns, kept.end_ns = max(kept.start_ns, node.start_ns), max(kept.end_ns, node.end_ns)
        if node.agent and not kept.agent:
            kept.agent, kept.agent_span = node.agent, node.agent_span
        kept.tool_span = kept.tool_span or node.tool_span
        self.innermost = node
        self.layers.add(layer_of(its))

    def match(self, node: Node) -> bool:
        mine, its = self.node.step, node.step
        if (mine.error is None) != (its.error is None):
            fine = mine if mine.error is None else its
            if fine.input or fine.output:
                return False
        nested = node.parent is self.innermost
        apart = nested or layer_of(its) not in self.layers
        if not apart and are_rivals(node, self.node):
            return False
        overlap = nested or (its.start_ns < mine.end_ns and mine.start_ns < its.end_ns) or its.start_ns == mine.start_ns
        one_silent = not (any(map(is_captured, mine.output)) and any(map(is_captured, its.output)))
        same_reply = not one_silent and _same_reply(mine.output, its.output)
        same_input = bool(its.input) and mine.input == its.input
        if mine.response_id and mine.response_id == its.response_id:
            # Scripted and cached models repeat their ids, so an id alone is not enough.
            if overlap and (apart or (same_reply and _same_question(mine, its))):
                return True
            return (same_reply or one_silent) and (same_input or (apart and _same_question(mine, its)))
        if mine.response_id and its.response_id:
            return overlap and apart and same_reply and _same_question(mine, its)
        if overlap and apart:
            return (same_reply or one_silent) and _same_question(mine, its)
        if not same_input or node.agent_span is not self.node.agent_span:
            return False
        # A streamed reply may come in a span of its own, after the request's.
        return (overlap and same_reply) or (not mine.output and mine.error is None and bool(its.output))


def _fold_twins(nodes: list[Node]) -> list[Node]:
    calls: list[_Twins] = []
    by_node: dict[Node | None, _Twins] = {}
    by_response: dict[str, _Twins] = {}
    running: deque[_Twins] = deque(maxlen=_NEIGHBOURS)
    for node in nodes:
        step = node.step
        while running and running[0].node.end_ns < step.start_ns and running[0].node.step.output:
            running.popleft()
        candidates = (by_response.get(step.response_id), by_node.get(node.parent), *running)
        if call := next((call for call in candidates if call and call.match(node)), None):
            call.take(node)
        else:
            calls.append(call := _Twins(node))
            running.append(call)
        by_node[node] = call
        if step.response_id:
            by_response[step.response_id] = call
    return [call.node for call in calls]


def _same_reply(first: tuple[Item, ...], second: tuple[Item, ...]) -> bool:
    def said(items: tuple[Item, ...]) -> str:
        return "".join("".join((item.text or "").split()) for item in items if isinstance(item, Text) and not item.kind)

    mine, its = ([item for item in items if isinstance(item, Call)] for items in (first, second))
    # One may have left out the text, or all but the first call.
    if mine and its and mine[0].id and mine[0].id == its[0].id and all(map(is_same_call, mine, its)):
        return said(first) == said(second) or not (said(first) and said(second))
    return (
        said(first) == said(second)
        and len(mine) == len(its)
        and all(
            a.id == b.id if a.id and b.id else a.name == b.name and arguments_agree(a, b)
            for a, b in zip(mine, its, strict=True)
        )
    )


def _same_question(first: Step, second: Step) -> bool:
    """Their latest user texts agree, or one has none."""
    mine, its = (
        next((item.text for item in reversed(step.input) if isinstance(item, Text) and item.role == "user"), None)
        for step in (first, second)
    )
    return not mine or not its or mine.strip() in its or its.strip() in mine


def reply_key(item: Item) -> str:
    """What identifies an item of a reply when it comes back in a later input. Empty for any other item."""
    if isinstance(item, Text):
        return "t" + item.text.strip() if item.text and item.role == "assistant" else ""
    return "i" + item.id if isinstance(item, Call | Result) and item.id else ""


def _replies_first(nodes: list[Node]) -> list[Node]:
    """A call whose input holds another's reply came after it, whatever the clocks say."""
    authors: dict[str, list[Node]] = {}
    for node in nodes:
        for key in set(map(reply_key, node.step.output)):
            authors.setdefault(key, []).append(node)

    def causes(node: Node) -> list[Node]:
        history = node.step.input
        key = next(filter(None, map(reply_key, reversed(history))), "")
        found = authors.get(key, ()) if key else ()
        if len(found) != 1:
            return []
        author = found[0].step
        return [found[0]] if len(author.input) < len(history) or only_answers(history, author.output) else []

    return causes_first(nodes, causes)
