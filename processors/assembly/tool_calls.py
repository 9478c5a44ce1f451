"""Joins each run of a tool to the call that the model asked for."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from otel_bridge.processors.assembly.equivalence import arguments_agree, says_more, signature, value_of, wording
from otel_bridge.processors.assembly.executions import Execution
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.assembly.matching import MAX_CANDIDATES, Caps
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.steps import Call, Result

# The name of a call where nothing in the telemetry gives one.
UNKNOWN_TOOL = "unknown"


class _JoinRule(NamedTuple):
    reason: str
    # What a request and an execution must share, given each one's call and result. A false key joins nothing.
    key: Callable[[Call, Result | None], Hashable]
    is_by_id: bool = False
    # It is only for a request that is known from its result alone.
    is_for_nameless: bool = False


_BY_ARGUMENTS = _JoinRule("Many tool spans have no id.", lambda call, _: call.name and signature(call))
_RULES = (
    _JoinRule("The model's id and name.", lambda call, _: call.id and (call.id, call.name), is_by_id=True),
    _JoinRule("The id alone: a framework may rename the tool.", lambda call, _: call.id, is_by_id=True),
    _BY_ARGUMENTS,
    _JoinRule("Tool spans wrap their arguments, or keep one bare value.", lambda call, _: call.name),
    _JoinRule(
        "Some emitters leave calls out of their messages, so history has only the result.",
        lambda _, result: result and result.value and wording(value_of(result)),
        is_for_nameless=True,
    ),
    _JoinRule("The model was shown that result in other words.", lambda *_: True, is_for_nameless=True),
)


def unasked(executions: list[Execution], models: list[Node]) -> list[Node]:
    """The spans of tools that no reply shows a call of."""
    asked = {item.name for node in models for item in node.step.output if isinstance(item, Call)}
    return [each.node for each in executions if each.call.name not in asked and not each.call.operation]


def join(executions: list[Execution], guesses: list[Execution], ledger: Ledger, caps: Caps) -> dict[Node, JoinedCall]:
    """Gives each execution the request that the first rule finds, else a call of its own. Returns that of each span.

    A guess counts only where it finds a request with its very arguments.
    """
    left = executions
    for rule in _RULES:
        # Agents side by side may use the same ids and tools, so each one's own requests come first.
        for is_scoped in (True, False):
            left = _claim_all(left, ledger, rule, caps, is_scoped=is_scoped) if left else left
    if left:
        _invoke_unasked(_unless_resumed(left, ledger), ledger)
    if guesses:
        _claim_all(guesses, ledger, _BY_ARGUMENTS, caps, is_scoped=False)
    last_calls = {invocation.call.node: invocation.call for invocation in ledger.invocations}
    by_span: dict[Node, JoinedCall] = {}
    for invocation in ledger.invocations:
        if execution := invocation.execution:
            _place(invocation, execution, last_calls[invocation.call.node], ledger)
            by_span |= {span: invocation for each in (*execution.pauses, execution) for span in each.spans}
    return by_span


def _unless_resumed(executions: list[Execution], ledger: Ledger) -> list[Execution]:
    """One request, a span that ended with nothing, then one with a result: the Agents SDK paused for approval."""
    empty: dict[Hashable, list[JoinedCall]] = {}
    for invocation in ledger.invocations:
        if invocation.execution and invocation.execution.is_cut_short:
            empty.setdefault(signature(invocation.execution.call), []).append(invocation)
    left = []
    for execution in executions:
        waiting = empty.get(signature(execution.call)) if empty and not execution.is_cut_short else None
        if waiting and (pause := waiting[0].execution) and pause.node.end_ns <= execution.node.start_ns:
            execution.pauses = [*pause.pauses, pause, *execution.pauses]
            waiting.pop(0).execution = execution
        else:
            left.append(execution)
    return left


def _invoke_unasked(executions: list[Execution], ledger: Ledger) -> None:
    """Where a tool failed and was run again under the same id, the model was shown the last result alone."""
    tries = {(it.request.id, it.request.name, it.span.scope): it for it in ledger.invocations if it.span}
    for execution in executions:
        node, call = execution.node, execution.call
        invocation = ledger.invoke(call, (execution.pauses or [execution])[0].node.start_ns, node)
        invocation.execution = execution
        earlier = tries.get(key := (call.id, call.name, node.scope))
        has_failed = earlier and earlier.span and earlier.span.step.error is not None
        if call.id and has_failed and earlier and earlier.answer and node.end_ns <= earlier.answer.time_ns:
            invocation.shown, earlier.shown = earlier.shown, None
            ledger.answer(invocation, earlier.answer.time_ns, node).attributes[otel.FROM_HISTORY] = True
            earlier.answer.attributes.pop(otel.FROM_HISTORY, None)
        tries[key] = invocation


def _place(invocation: JoinedCall, execution: Execution, last_call: Fact, ledger: Ledger) -> None:
    """A tool may start while the reply still streams. Where it seems to start before that, its clock is behind."""
    call, asked_ns, span = invocation.call, invocation.call.time_ns, execution.node
    is_reply = call.node is not None and otel.FROM_HISTORY not in call.attributes
    is_behind = is_reply and call.node is not None and span.start_ns < call.node.start_ns
    if not is_behind:
        call.time_ns = min(asked_ns, span.start_ns)
    if execution.has_ended and (invocation.answer or not execution.is_cut_short):
        answer = ledger.answer(invocation, span.end_ns, span)
        answer.time_ns, answer.node = max(call.time_ns, min(answer.time_ns, span.end_ns)), span
        if is_reply and answer.time_ns <= asked_ns:
            answer.after.append(last_call)


def _claim_all(
    executions: list[Execution], ledger: Ledger, rule: _JoinRule, caps: Caps, *, is_scoped: bool
) -> list[Execution]:
    """The executions that found no request by this rule."""
    requests: dict[Hashable, deque[JoinedCall]] = {}
    for invocation in ledger.invocations:
        asker, request = invocation.call.node, invocation.request
        is_open = not invocation.execution and not request.hosted
        is_open = is_open and not (rule.is_for_nameless and request.name)
        if asker and is_open and (key := rule.key(request, invocation.shown)):
            requests.setdefault((key, is_scoped and asker.scope), deque()).append(invocation)
    if not requests:
        return executions

    def found(execution: Execution) -> bool:
        offered = requests.get((rule.key(execution.call, execution.result), is_scoped and execution.node.scope))
        is_eligible = not (rule.is_for_nameless and execution.call.operation)
        return is_eligible and offered is not None and _claim(execution, offered, rule, caps)

    return [execution for execution in executions if not found(execution)]


def _claim(execution: Execution, requests: deque[JoinedCall], rule: _JoinRule, caps: Caps) -> bool:
    if rule.is_by_id and len(requests) == 1:
        requests.pop().execution = execution
        return True
    node, call = execution.node, execution.call

    def is_past(invocation: JoinedCall) -> bool:
        """The model was shown its result before this span began."""
        return invocation.answer is not None and invocation.answer.time_ns < node.start_ns

    def is_timely(invocation: JoinedCall) -> bool:
        asker = invocation.call.node
        is_asked_later = asker is not None and asker.start_ns > node.end_ns
        return not is_past(invocation) and not (is_asked_later and otel.FROM_HISTORY not in invocation.call.attributes)

    def is_another_call(invocation: JoinedCall) -> bool:
        """Of the same tool: it has other arguments, and another time or another id."""
        has_other_id = bool(call.id and invocation.request.id) and not node.step.mcp_side
        if rule.is_for_nameless:
            return has_other_id or not is_timely(invocation)
        return (has_other_id or not is_timely(invocation)) and says_more(call, invocation.request)

    def fit(invocation: JoinedCall) -> tuple[bool, bool, bool]:
        asker = invocation.call.node
        is_in_scope = asker is not None and asker.agent_span is node.agent_span
        return is_in_scope, is_timely(invocation), arguments_agree(invocation.request, call)

    while len(requests) > MAX_CANDIDATES and is_past(requests[0]):
        requests.popleft()
    candidates = [requests[place] for place in range(min(len(requests), MAX_CANDIDATES))]
    if not rule.is_by_id:
        candidates = [invocation for invocation in candidates if not is_another_call(invocation)]
    best = candidates[0] if len(candidates) == 1 else max(candidates, key=fit, default=None)
    if len(requests) > MAX_CANDIDATES and not (best and all(fit(best)[1:])):
        caps.note(node.step, "the request of a tool's span")
    if best:
        requests.remove(best)
        best.execution = execution
    return best is not None
