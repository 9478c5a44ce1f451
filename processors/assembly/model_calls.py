"""One node for each model call: a span's logs are folded into it, and so are its twins from other instrumentors."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import said_in
from otel_bridge.processors.assembly.facts import causes_first
from otel_bridge.processors.assembly.inputs import only_answers, reply_key
from otel_bridge.processors.assembly.matching import Caps
from otel_bridge.processors.assembly.tree import Node, SpanKey, Tree, ancestors_of, child_of
from otel_bridge.processors.assembly.twins import without_twins
from otel_bridge.processors.assembly.witnesses import join_witnesses
from otel_bridge.processors.model.folding import merged
from otel_bridge.processors.model.steps import INFERRED_DIALECT, Call, Kind, Result, Step, Text, is_captured


def model_calls(tree: Tree, steps: list[Step], caps: Caps) -> list[Node]:
    """In causal order. Also folds logs into the tool and agent spans that they describe."""
    wrappers = _wrappers(tree, steps)

    def is_wrong_guess(step: Step) -> bool:
        if step.dialect != INFERRED_DIALECT:
            return False
        span = tree.by_id.get((step.trace_id, step.span_id))
        return span is not None and (span in wrappers or span.step.kind is Kind.TOOL)

    # Each emitter, in each dialect, gives an account of its own.
    logs: dict[tuple[SpanKey, str, str], list[Step]] = {}
    for step in steps:
        if step.kind is Kind.FRAGMENT and not is_wrong_guess(step):
            logs.setdefault(((step.trace_id, step.span_id), step.emitter, step.dialect), []).append(step)
    spanless = [node for key, group in logs.items() for node in _attach(tree.by_id.get(key[0]), group)]
    spans = [node for node in tree.of_kind(Kind.MODEL) if not is_wrong_guess(node.step)]
    with_content = {node.step.emitter for node in spans if node.step.output}
    spans = [node for node in spans if not (_only_names_a_model(node.step) and node.step.emitter in with_content)]
    nodes = sorted(spans + spanless, key=_start)
    told = without_twins([node for node in nodes if not node.step.is_witnessed], caps)
    calls = join_witnesses([node for node in nodes if node.step.is_witnessed], sorted(told, key=_start), caps)
    _after_their_summaries(calls)
    return _replies_first(sorted(calls, key=_start))


def _only_names_a_model(step: Step) -> bool:
    """Beside its calls, an emitter may have spans that count tokens or wrap a request."""
    return not (step.operation or step.input or step.output or step.notes) and step.error is None


def _start(node: Node) -> tuple[int, int, int]:
    return node.start_ns, node.step.start_ns, len(node.step.input)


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
            owner.step = merged(owner.step, replace(step, input=(), output=(*calls[:1], *results[:1]) if calls else ()))
        elif owner and (
            (kind is Kind.MODEL and group is groups[-1]) or (kind is Kind.AGENT and step.operation == "invoke_agent")
        ):
            owner.step = merged(owner.step, step)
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
            step = merged(step, log)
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


def _after_their_summaries(nodes: list[Node]) -> None:
    """A framework may shorten the history inside the span of the call that gets it, by a model call of its own."""
    calls = set(nodes)
    around: dict[Node | None, Node | None] = {None: None}

    def call_around(node: Node) -> Node | None:
        path, above = [], node.parent
        while above is not None and above not in calls and above not in around:
            path.append(above)
            above = above.parent
        found = above if above in calls else around[above]
        around.update(dict.fromkeys(path, found))
        return found

    for node in nodes:
        outer = call_around(node)
        is_within = outer and node.end_ns <= outer.end_ns and node.tool_span is outer.tool_span
        if outer and is_within and _is_summary_for(node.step, outer.step):
            node.step = replace(node.step, side_call=node.step.side_call or "summary")
            outer.start_ns = max(outer.start_ns, node.end_ns)


def _is_summary_for(step: Step, outer: Step) -> bool:
    """The outer call was given its reply, and not as the next turn of its conversation."""
    is_next_turn = outer.input[: len(step.input)] == step.input
    has_calls = any(isinstance(item, Call) for item in step.output)
    summary = said_in(step.output)
    return bool(summary) and not is_next_turn and not has_calls and summary in said_in(outer.system + outer.input)


def _wrappers(tree: Tree, steps: list[Step]) -> set[Node]:
    """The spans with a model's reply below them. What only looks like a model call there tells the run again."""
    if not any(step.is_inferred for step in steps):
        return set()
    calls = (step for step in steps if step.kind in (Kind.MODEL, Kind.FRAGMENT))
    replies = (step for step in calls if any(map(is_captured, step.output)))
    return ancestors_of(filter(None, (tree.by_id.get((step.trace_id, step.span_id)) for step in replies)))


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
