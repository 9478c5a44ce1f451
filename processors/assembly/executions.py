"""One execution for each run of a tool, however many spans tell of it."""

from collections.abc import Hashable

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import are_distinct_results, says_more, signature
from otel_bridge.processors.assembly.matching import Caps, MatchRule, grouped, is_same, layer_of
from otel_bridge.processors.assembly.tree import Node, are_rivals
from otel_bridge.processors.model.folding import merged_call, merged_error, merged_result
from otel_bridge.processors.model.steps import Call, Result, Step

NO_CALL, NO_RESULT = Call("", "", None), Result("", "", None)


def call_in(step: Step) -> Call:
    return step.output[0] if step.output and isinstance(step.output[0], Call) else NO_CALL


def result_in(step: Step) -> Result:
    return step.output[-1] if step.output and isinstance(step.output[-1], Result) else NO_RESULT


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


class Execution:
    """The spans of one run of a tool: a framework's, an MCP client's and server's, a second instrumentor's."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.spans = [node]
        # What each span said by itself. The node's step is all of them folded.
        self.accounts = [node.step]
        # Earlier starts of the same call, which stopped to wait for approval.
        self.pauses: list[Execution] = []

    @property
    def call(self) -> Call:
        return call_in(self.node.step)

    @property
    def result(self) -> Result:
        return result_in(self.node.step)

    @property
    def is_cut_short(self) -> bool:
        """Content is on, since it has arguments. Yet it ended with neither a result nor an error."""
        call, result = self.call, self.result
        has_outcome = result.value is not None or result.is_error or result.status or result.exit_code is not None
        has_outcome = has_outcome or result.is_partial or self.node.step.error is not None
        return bool(call.arguments) and not call.operation and not has_outcome

    @property
    def has_ended(self) -> bool:
        """With a result, if only one that was not captured. For some operations the conventions know none."""
        step = self.node.step
        has_no_result = bool(self.call.operation) and self.result is NO_RESULT and step.error is None
        return not (step.is_unfinished or has_no_result or self.result.status == "paused")

    def is_over(self, node: Node) -> bool:
        return self.node.end_ns < node.start_ns

    def match(self, node: Node) -> bool:
        return is_same(_RULES, _ToolPair(self, node))

    def take(self, node: Node) -> None:
        mine, its = self.node.step, node.step
        call, result = merged_call(self.call, call_in(its)), merged_result(self.result, result_in(its))
        output = (call,) if len(mine.output) == len(its.output) == 1 else (call, result)
        notes, details = mine.notes + its.notes, mine.details + its.details
        self.node.step = replace(mine, output=output, error=merged_error(mine, its), notes=notes, details=details)
        self.spans.append(node)
        self.accounts.append(its)


class _ToolPair:
    """An execution, and a tool's span that starts no earlier."""

    def __init__(self, execution: Execution, node: Node) -> None:
        self.first, self.second = execution.node, node
        first, step = execution.node, node.step
        self.mine, self.its = execution.call, call_in(step)
        self.is_nested = node.tool_span is execution.spans[-1] and node.agent_span is first.agent_span
        self.overlap = self.is_nested or step.start_ns < first.step.end_ns or step.start_ns == first.step.start_ns
        self.is_other_layer = all(layer_of(step) != layer_of(account) for account in execution.accounts)
        self.is_layered = self.is_nested or self.is_other_layer
        self.is_next_mcp_layer = self.is_nested and self.is_other_layer and bool(step.mcp_side)
        self.is_below_mcp_client = self.is_next_mcp_layer and execution.accounts[-1].mcp_side == "client"
        # An MCP span's id is its own request's, not the model's.
        self.both_have_ids = bool(self.mine.id and self.its.id) and not (step.mcp_side and self.is_nested)

    @property
    def distinct_results(self) -> bool:
        return are_distinct_results(result_in(self.first.step), result_in(self.second.step))

    @property
    def same_name(self) -> bool:
        """Frameworks put the server's name before an MCP tool's, and replace what a model's tool name can't hold."""
        is_mcp = bool(self.second.step.mcp_side)
        return self.mine.name == self.its.name or (
            is_mcp and _letters(self.mine.name).endswith(_letters(self.its.name))
        )

    @property
    def is_another_tool(self) -> bool:
        """Layers may name one tool differently, but then they agree on what went in and came out."""
        shorter, longer = sorted((_letters(self.mine.name), _letters(self.its.name)), key=len)
        return shorter not in longer and (says_more(self.its, self.mine) or self.distinct_results)


_RULES: tuple[MatchRule[_ToolPair], ...] = (
    MatchRule(
        False,
        "One began after the other had ended, and is no observer's late word of that call's id.",
        lambda pair: (
            not (pair.overlap or (pair.second.step.is_heard_later and pair.is_other_layer and pair.both_have_ids))
        ),
    ),
    MatchRule(
        False,
        "Two agents of one emitter each run their own tools.",
        lambda pair: not pair.is_layered and are_rivals(pair.first, pair.second),
    ),
    MatchRule(
        False,
        "Two ids are two calls, and so are two tools that were given one id.",
        lambda pair: pair.both_have_ids and (pair.mine.id != pair.its.id or pair.is_another_tool),
    ),
    MatchRule(False, "Two results are two calls, however the spans nest.", lambda pair: pair.distinct_results),
    MatchRule(
        True,
        "Two instrumentors give one id.",
        lambda pair: pair.both_have_ids and pair.is_other_layer,
    ),
    MatchRule(
        True,
        "Below an MCP client's span lies only the same request's other side, whatever the client calls the tool.",
        lambda pair: pair.is_below_mcp_client,
    ),
    MatchRule(
        True,
        "A framework's tool passes its call on to the MCP tool of that name, perhaps changed on the way.",
        lambda pair: pair.is_next_mcp_layer and pair.same_name,
    ),
    MatchRule(
        True,
        "One id, nested or side by side with equal arguments: an instrumentor was installed twice.",
        lambda pair: (
            pair.both_have_ids
            and (pair.is_nested or (pair.first.parent is pair.second.parent and pair.mine == pair.its))
        ),
    ),
    MatchRule(False, "One emitter's calls in two places only share an id.", lambda pair: pair.both_have_ids),
    MatchRule(
        True,
        "Two layers run one tool at one time, and the inner has no argument that the outer lacks.",
        lambda pair: pair.is_layered and pair.same_name and not says_more(pair.its, pair.mine),
    ),
)


def executions_of(nodes: list[Node], caps: Caps) -> list[Execution]:
    ordered = sorted(nodes, key=lambda node: (node.start_ns, _depth(node), node.step.start_ns))
    if not any(node.step.is_heard_later for node in nodes):
        return grouped(ordered, Execution, _key, lambda node: node.tool_span, caps)
    # An observer that hears of a run later knows its id, and not its arguments.
    return _with_echoes_taken(grouped(ordered, Execution, _id_of, lambda node: node.tool_span, caps))


def _with_echoes_taken(executions: list[Execution]) -> list[Execution]:
    """A span with no id, as a failed tool's may be, goes with the next word of that tool which no span explains."""
    kept = []
    unheard: dict[str, list[Execution]] = {}
    for execution in executions:
        alike = unheard.setdefault(execution.call.name, [])
        is_heard = [account.is_heard_later for account in execution.accounts]
        if all(is_heard) and alike and not are_distinct_results(alike[0].result, execution.result):
            alike.pop(0).take(execution.node)
            continue
        if not (any(is_heard) or execution.call.id):
            alike.append(execution)
        kept.append(execution)
    return kept


def _id_of(node: Node) -> Hashable:
    return call_in(node.step).id


def _key(node: Node) -> Hashable:
    call = call_in(node.step)
    return call.id and (call.id, call.arguments and signature(call))


def _depth(node: Node) -> int:
    """Enough to put a framework's span before its client's, and that before the server's, where starts tie."""
    return 0 if node.tool_span is None else 1 if node.tool_span.tool_span is None else 2


def resumed(executions: list[Execution]) -> list[Execution]:
    """A tool that paused for approval starts again when the run resumes. The later span then stands for the call."""
    waiting: dict[Hashable, list[Execution]] = {}
    superseded = set()
    for execution in executions:
        is_paused = execution.result.status == "paused"
        if not (waiting or is_paused):
            continue
        call = execution.call
        key = (call.id, call.name) if call.id else signature(call)
        if waiting.get(key) and waiting[key][0].node.end_ns <= execution.node.start_ns:
            superseded.add(pause := waiting[key].pop(0))
            execution.pauses = [*pause.pauses, pause]
        if is_paused:
            waiting.setdefault(key, []).append(execution)
    return [execution for execution in executions if execution not in superseded]
