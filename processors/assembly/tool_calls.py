"""Joins tool spans to the calls that the model asked for, and settles each call's arguments and result."""

from collections import deque
from collections.abc import Callable, Hashable

from otel_bridge.processors.assembly.equivalence import arguments_agree, says_more, signature, value_of, wording
from otel_bridge.processors.assembly.executions import NO_CALL, NO_RESULT, Execution, call_of, result_of
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, shorten
from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.model.steps import Call

ARGUMENTS_FIELD, RESULT_FIELD = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
UNKNOWN_TOOL = "unknown"
# How many of the requests that a rule offers are weighed, earliest first.
_NEIGHBOURS = 64

_Rule = Callable[[Call], Hashable]
_BY_ID: tuple[_Rule, ...] = (lambda call: call.id and (call.id, call.name), lambda call: call.id)
_RULES: tuple[_Rule, ...] = (*_BY_ID, signature, lambda call: call.name)


def unasked(spans: list[Node], models: list[Node]) -> list[Node]:
    """The spans of tools that no reply shows a call of."""
    asked = {item.name for node in models for item in node.step.output if isinstance(item, Call)}
    return [span for span in spans if call_of(span).name not in asked]


def join(executions: list[Execution], ledger: Ledger) -> dict[Node, JoinedCall]:
    """Gives each execution its invocation: by id, then by name and arguments, then by name, else one of its own."""
    left = [execution.node for execution in executions]
    for rule in _RULES:
        # Agents side by side may use the same ids and tools, so each one's own requests come first.
        left = _claim_all(_claim_all(left, ledger, rule, is_scoped=True), ledger, rule, is_scoped=False)
    if left:
        _invoke_unasked(left, ledger)
    last_calls = {invocation.call.node: invocation.call for invocation in ledger.invocations}
    by_node = {}
    for invocation in ledger.invocations:
        if invocation.span:
            by_node[invocation.span] = invocation
            _place(invocation, invocation.span, last_calls[invocation.call.node], ledger)
    return {span: by_node[execution.node] for execution in executions for span in execution.spans}


def _invoke_unasked(nodes: list[Node], ledger: Ledger) -> None:
    """Where a tool failed and was run again under the same id, the model was shown the last result alone."""
    tries = {(it.request.id, it.request.name, it.span.scope): it for it in ledger.invocations if it.span}
    for node in nodes:
        invocation = ledger.invoke(call := call_of(node), node.start_ns, node)
        invocation.span = node
        earlier = tries.get(key := (call.id, call.name, node.scope))
        has_failed = earlier and earlier.span and earlier.span.step.error is not None
        if call.id and has_failed and earlier and earlier.answer and node.end_ns <= earlier.answer.time_ns:
            invocation.shown, earlier.shown = earlier.shown, None
            ledger.answer(invocation, earlier.answer.time_ns, node).attributes[otel.FROM_HISTORY] = True
            earlier.answer.attributes.pop(otel.FROM_HISTORY, None)
        tries[key] = invocation


def _place(invocation: JoinedCall, span: Node, last_call: Fact, ledger: Ledger) -> None:
    """A tool may start while the reply still streams. Where it seems to start before that, its clock is behind."""
    call, asked_ns = invocation.call, invocation.call.time_ns
    is_reply = call.node is not None and otel.FROM_HISTORY not in call.attributes
    is_behind = is_reply and call.node is not None and span.start_ns < call.node.start_ns
    if not is_behind:
        call.time_ns = min(asked_ns, span.start_ns)
    if not span.step.is_unfinished:
        answer = ledger.answer(invocation, span.end_ns, span)
        answer.time_ns, answer.node = max(call.time_ns, min(answer.time_ns, span.end_ns)), span
        if is_reply and answer.time_ns <= asked_ns:
            answer.after.append(last_call)


def _claim_all(nodes: list[Node], ledger: Ledger, rule: _Rule, *, is_scoped: bool) -> list[Node]:
    """The spans that found no request by this rule."""
    if not nodes:
        return nodes
    requests: dict[Hashable, deque[JoinedCall]] = {}
    for invocation in ledger.invocations:
        asker = invocation.call.node
        if asker and invocation.span is None and not invocation.request.hosted and (key := rule(invocation.request)):
            requests.setdefault((key, is_scoped and asker.scope), deque()).append(invocation)
    return [
        node
        for node in nodes
        if not _claim(node, requests.get((rule(call_of(node)), is_scoped and node.scope)), rule in _BY_ID)
    ]


def _claim(node: Node, requests: deque[JoinedCall] | None, by_id: bool) -> bool:
    if not requests:
        return False
    if by_id and len(requests) == 1:
        requests.pop().span = node
        return True
    call = call_of(node)

    def is_past(invocation: JoinedCall) -> bool:
        """The model was shown its result before this span began."""
        return invocation.answer is not None and invocation.answer.time_ns < node.start_ns

    def is_future(invocation: JoinedCall) -> bool:
        asker = invocation.call.node
        return (
            asker is not None and asker.start_ns > node.end_ns and otel.FROM_HISTORY not in invocation.call.attributes
        )

    def fit(invocation: JoinedCall) -> tuple[bool, bool, bool]:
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


def settle(invocations: list[JoinedCall], *, sees_history: bool) -> None:
    """Fills in the facts of each call and result, under an id that no other call has.

    Without `sees_history`, a call with no result may well have run, so it is not marked as requested only.
    """
    sent = {shorten(invocation.request.id, MAX_NAME_CHARS) for invocation in invocations}
    uses: dict[str, int] = {}
    for invocation in invocations:
        request, fact, span = invocation.request, invocation.call, invocation.span
        ran = call_of(span) if span else NO_CALL
        call_id = request.id or ran.id
        if not call_id:
            origin = span or fact.node
            call_id = (origin and origin.step.span_id) or "call"
            fact.attributes[otel.CALL_ID_SOURCE] = "span_id"
        unique = call_id = shorten(call_id, MAX_NAME_CHARS)
        while unique in uses or (unique != call_id and unique in sent):
            uses[call_id] += 1
            unique = f"{call_id[: MAX_NAME_CHARS - 16]}#{uses[call_id]}"
        uses[unique] = 1
        if unique != call_id and otel.CALL_ID_SOURCE not in fact.attributes:
            fact.attributes[otel.SENT_CALL_ID] = call_id
        arguments = request.arguments or ran.arguments
        name = shorten(request.name or ran.name or UNKNOWN_TOOL, MAX_NAME_CHARS)
        fact.data = {"call_id": unique, "name": name, "arguments": load(arguments) if arguments else {}}
        fact.missing = () if arguments else (ARGUMENTS_FIELD,)
        if span and says_more(ran, request):
            fact.attributes[otel.EXECUTED_ARGUMENTS] = load(ran.arguments or "{}")
        if span and ran.name and request.name and ran.name != request.name:
            fact.attributes[otel.EXECUTED_NAME] = ran.name
        if request.hosted:
            fact.attributes[otel.HOSTED] = True
        if invocation.answer:
            invocation.answer.data = {"call_id": unique, "name": name, **_outcome(invocation, invocation.answer)}
        elif span:
            fact.attributes[otel.UNFINISHED] = True
        elif sees_history and fact.node and not request.hosted:
            fact.attributes[otel.REQUESTED_ONLY] = True


def _outcome(invocation: JoinedCall, answer: Fact) -> dict[str, Json]:
    span, shown = invocation.span, invocation.shown or NO_RESULT
    returned = result_of(span) if span else NO_RESULT
    error = span.step.error if span else None
    result = value_of(shown if returned.value is None else returned)
    if returned.value is not None:
        answer.attributes.pop(otel.FROM_HISTORY, None)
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
        answer.attributes[otel.SHOWN_TO_MODEL] = shown
        return returned
    if mine not in its:
        answer.attributes[otel.TOOL_RETURNED] = returned
    return shown
