"""Joins tool spans to the calls that the model asked for, and settles each call's arguments and result."""

from collections import deque
from collections.abc import Callable, Hashable

from msgspec.structs import replace

from otel_bridge.processors.assembly.exchanges import layer_of
from otel_bridge.processors.assembly.facts import FROM_HISTORY, Fact, Invocation, Ledger
from otel_bridge.processors.assembly.likeness import arguments_agree, says_more, signature, value_of, wording
from otel_bridge.processors.assembly.limits import MAX_NAME_CHARS, shorten
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.jsontext import Json, load
from otel_bridge.processors.observations import Call, Result

ARGUMENTS_FIELD, RESULT_FIELD = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
UNKNOWN_TOOL = "unknown"
_NEIGHBOURS = 64
_NO_CALL, _NO_RESULT = Call("", "", None), Result("", "", None)


def _call_of(node: Node) -> Call:
    output = node.step.output
    return output[0] if output and isinstance(output[0], Call) else _NO_CALL


def _result_of(node: Node) -> Result:
    output = node.step.output
    return output[-1] if output and isinstance(output[-1], Result) else _NO_RESULT


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


class Execution:
    """The spans of one run of a tool: a framework's, an MCP client's and server's, a second instrumentor's."""

    def __init__(self, node: Node) -> None:
        self.spans = [node]
        self.node = node

    def match(self, node: Node) -> bool:
        mine, its, step = _call_of(self.node), _call_of(node), node.step
        nested = node.tool_span is self.spans[-1] and node.agent_span is self.node.agent_span
        if not nested and not (step.start_ns < self.node.step.end_ns or step.start_ns == self.node.step.start_ns):
            return False
        is_other_layer = layer_of(step) not in (layer_of(span.step) for span in self.spans)
        # An MCP span's id is its own request's, not the model's.
        if mine.id and its.id and not (step.mcp_side and nested):
            return mine.id == its.id and (nested or is_other_layer or (node.parent is self.node.parent and mine == its))
        is_next_mcp_layer = nested and is_other_layer and bool(step.mcp_side)
        # Below an MCP span lies only the same request's other side, whatever the client has renamed the tool to.
        if is_next_mcp_layer and self.spans[-1].step.mcp_side == "client":
            return True
        # Frameworks put the server's name before an MCP tool's, and replace what a model's tool name can't hold.
        if not (mine.name == its.name or (step.mcp_side and _letters(mine.name).endswith(_letters(its.name)))):
            return False
        if is_next_mcp_layer:
            return True
        return (nested or is_other_layer) and not says_more(its, mine)

    def take(self, node: Node) -> None:
        mine, its = _call_of(self.node), _call_of(node)
        result, other = _result_of(self.node), _result_of(node)
        result = replace(other if result.value is None else result, is_error=result.is_error or other.is_error)
        call = replace(mine, id=mine.id or its.id, arguments=mine.arguments or its.arguments)
        step, error = self.node.step, node.step.error
        error = step.error or (step.error if error is None else error)
        self.node.step = replace(step, output=(call, result), error=error, notes=step.notes + node.step.notes)
        self.spans.append(node)


def executions_of(nodes: list[Node]) -> list[Execution]:
    executions: list[Execution] = []
    by_span: dict[Node | None, Execution] = {}
    running: deque[Execution] = deque(maxlen=_NEIGHBOURS)
    for node in sorted(nodes, key=lambda node: (node.start_ns, _depth(node))):
        while running and running[0].node.end_ns < node.start_ns:
            running.popleft()
        candidates = (by_span.get(node.tool_span), *running)
        if execution := next((other for other in candidates if other and other.match(node)), None):
            execution.take(node)
        else:
            executions.append(execution := Execution(node))
            running.append(execution)
        by_span[node] = execution
    return executions


def _depth(node: Node) -> int:
    """Enough to put a framework's span before its client's, and that before the server's, where starts tie."""
    return 0 if node.tool_span is None else 1 if node.tool_span.tool_span is None else 2


def join(executions: list[Execution], ledger: Ledger) -> dict[Node, Invocation]:
    """Gives each execution its invocation: by id, then by name and arguments, then by name, else one of its own."""
    rules: list[Callable[[Call], Hashable]] = [lambda call: call.id, signature, lambda call: call.name]
    left = [execution.node for execution in executions]
    for rule in rules:
        if not left:
            break
        requests: dict[Hashable, deque[Invocation]] = {}
        for invocation in ledger.invocations:
            if invocation.span is None and not invocation.request.hosted:
                requests.setdefault(rule(invocation.request), deque()).append(invocation)
        requests.pop("", None)
        left = [node for node in left if not _claim(node, requests.get(rule(_call_of(node))), rule is rules[0])]
    for node in left:
        ledger.invoke(_call_of(node), node.start_ns, node).span = node
    by_node = {invocation.span: invocation for invocation in ledger.invocations}
    for invocation in ledger.invocations:
        if invocation.span:
            node = invocation.span
            invocation.call.time_ns = min(invocation.call.time_ns, node.start_ns)
            if not node.step.is_unfinished:
                answer = ledger.answer(invocation, node.end_ns, node)
                answer.time_ns, answer.node = min(answer.time_ns, node.end_ns), node
    return {span: by_node[execution.node] for execution in executions for span in execution.spans}


def _claim(node: Node, requests: deque[Invocation] | None, by_id: bool) -> bool:
    if not requests:
        return False
    call = _call_of(node)

    def is_past(invocation: Invocation) -> bool:
        """The model was shown its result before this span began."""
        return invocation.answer is not None and invocation.answer.time_ns < node.start_ns

    def is_future(invocation: Invocation) -> bool:
        asker = invocation.call.node
        return asker is not None and asker.start_ns > node.end_ns and FROM_HISTORY not in invocation.call.attributes

    def fit(invocation: Invocation) -> tuple[bool, bool, bool]:
        asker = invocation.call.node
        in_scope = asker is not None and asker.agent_span is node.agent_span
        return (
            in_scope,
            not is_past(invocation) and not is_future(invocation),
            arguments_agree(invocation.request, call),
        )

    while len(requests) > _NEIGHBOURS and is_past(requests[0]):
        requests.popleft()
    candidates = [requests[place] for place in range(min(len(requests), _NEIGHBOURS))]
    if not by_id:
        candidates = [
            invocation
            for invocation in candidates
            # With other arguments and at another time, it is another call of the same tool.
            if not ((is_past(invocation) or is_future(invocation)) and says_more(call, invocation.request))
            and not (
                call.id and invocation.request.id and not node.step.mcp_side and says_more(call, invocation.request)
            )
        ]
    if not candidates:
        return False
    best = candidates[0] if len(candidates) == 1 else max(candidates, key=fit)
    requests.remove(best)
    best.span = node
    return True


def settle(invocations: list[Invocation], *, sees_history: bool) -> None:
    """Fills in the facts of each call and result, under an id that no other call has.

    Without `sees_history`, a call with no result may well have run, so it is not marked as requested only.
    """
    sent = {shorten(invocation.request.id, MAX_NAME_CHARS) for invocation in invocations}
    uses: dict[str, int] = {}
    for invocation in invocations:
        request, fact, span = invocation.request, invocation.call, invocation.span
        ran = _call_of(span) if span else _NO_CALL
        call_id = request.id or ran.id
        if not call_id:
            origin = span or fact.node
            call_id = (origin and origin.step.span_id) or "call"
            fact.attributes["otel.call_id_source"] = "span_id"
        unique = call_id = shorten(call_id, MAX_NAME_CHARS)
        while unique in uses or (unique != call_id and unique in sent):
            uses[call_id] += 1
            unique = f"{call_id[: MAX_NAME_CHARS - 16]}#{uses[call_id]}"
        uses[unique] = 1
        if unique != call_id and "otel.call_id_source" not in fact.attributes:
            fact.attributes["otel.sent_call_id"] = call_id
        arguments = request.arguments or ran.arguments
        name = shorten(request.name or ran.name or UNKNOWN_TOOL, MAX_NAME_CHARS)
        fact.data = {"call_id": unique, "name": name, "arguments": load(arguments) if arguments else {}}
        fact.missing = () if arguments else (ARGUMENTS_FIELD,)
        if span and says_more(ran, request):
            fact.attributes["otel.executed_arguments"] = load(ran.arguments or "{}")
        if span and ran.name and request.name and ran.name != request.name:
            fact.attributes["otel.executed_name"] = ran.name
        if request.hosted:
            fact.attributes["otel.hosted"] = True
        if invocation.answer:
            invocation.answer.data = {"call_id": unique, "name": name, **_outcome(invocation, invocation.answer)}
        elif span:
            fact.attributes["otel.unfinished"] = True
        elif sees_history and fact.node and not request.hosted:
            fact.attributes["otel.requested_only"] = True


def _outcome(invocation: Invocation, answer: Fact) -> dict[str, Json]:
    span, shown = invocation.span, invocation.shown or _NO_RESULT
    returned = _result_of(span) if span else _NO_RESULT
    error = span.step.error if span else None
    result = value_of(shown if returned.value is None else returned)
    if returned.value is not None:
        answer.attributes.pop(FROM_HISTORY, None)
        if shown.value is not None and shown.value != returned.value:
            result = _reconcile(result, value_of(shown), answer)
    outcome = {"result": result, "is_error": error is not None or returned.is_error or shown.is_error}
    if error:
        outcome["error"] = error
    if recorded := invocation.recorded:
        is_known = returned.value is not None or shown.value is not None
        outcome = recorded | outcome | {"is_error": outcome["is_error"] or recorded["is_error"]}
        outcome["result"] = _reconcile(recorded["result"], result, answer) if is_known else recorded["result"]
    elif returned.value is None and shown.value is None and not error:
        answer.missing = (RESULT_FIELD,)
    return outcome


def _reconcile(returned: Json, shown: Json, answer: Fact) -> Json:
    """The result is the version that holds all that the model saw. Another version is kept beside it."""
    mine, its = wording(returned), wording(shown)
    if mine == its:
        return returned
    if its in mine:
        answer.attributes["otel.shown_to_model"] = shown
        return returned
    if mine not in its:
        answer.attributes["otel.tool_returned"] = returned
    return shown
