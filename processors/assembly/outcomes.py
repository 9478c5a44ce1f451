"""Settles each call's id, arguments and result. Where its accounts differ, one leads and the others stand beside it."""

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import arguments_differ, is_same_value, value_of, wording
from otel_bridge.processors.assembly.executions import NO_CALL, NO_RESULT, Execution, call_in, result_in
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.assembly.tool_calls import UNKNOWN_TOOL
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, shorten
from otel_bridge.processors.model.jsontext import Json, load

ARGUMENTS_FIELD, RESULT_FIELD = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"


def settle(ledger: Ledger, *, sees_history: bool) -> None:
    """Fills in the facts of each call and result, under an id that no other call has.

    Without `sees_history`, a call with no result may well have run, so it is not marked as requested only.
    """
    ids = _CallIds(ledger.invocations)
    for invocation in ledger.invocations:
        call_id = ids.assign(invocation)
        _settle_call(invocation, call_id, ledger)
        for remark in invocation.remarks:
            remark.attributes[otel.CALL_ID] = call_id
        if answer := invocation.answer:
            answer.data = {"call_id": call_id, "name": invocation.call.data["name"], **_outcome(invocation, answer)}
        elif mark := _why_unanswered(invocation, sees_history):
            invocation.call.attributes[mark] = True
        if invocation.execution:
            _keep_other_versions(invocation, invocation.execution, ledger)


class _CallIds:
    def __init__(self, invocations: list[JoinedCall]) -> None:
        self._sent = {shorten(invocation.request.id, MAX_NAME_CHARS) for invocation in invocations}
        self._uses: dict[str, int] = {}

    def assign(self, invocation: JoinedCall) -> str:
        fact, uses = invocation.call, self._uses
        call_id = invocation.request.id or (invocation.execution.call.id if invocation.execution else "")
        if not call_id:
            origin = invocation.span or fact.node
            call_id = (origin and origin.step.span_id) or "call"
            fact.attributes[otel.CALL_ID_SOURCE] = "span_id"
        unique = call_id = shorten(call_id, MAX_NAME_CHARS)
        while unique in uses or (unique != call_id and unique in self._sent):
            uses[call_id] += 1
            unique = f"{call_id[: MAX_NAME_CHARS - 16]}#{uses[call_id]}"
        uses[unique] = 1
        if unique != call_id and otel.CALL_ID_SOURCE not in fact.attributes:
            fact.attributes[otel.SENT_CALL_ID] = call_id
        return unique


def _settle_call(invocation: JoinedCall, call_id: str, ledger: Ledger) -> None:
    request, fact = invocation.request, invocation.call
    ran = invocation.execution.call if invocation.execution else NO_CALL
    ledger.told.update((request, ran))
    arguments = request.arguments or ran.arguments
    name = shorten(request.name or ran.name or UNKNOWN_TOOL, MAX_NAME_CHARS)
    fact.data = {"call_id": call_id, "name": name, "arguments": load(arguments) if arguments else {}}
    fact.missing = () if request.arguments or (ran.arguments and not ran.is_partial) else (ARGUMENTS_FIELD,)
    if arguments_differ(ran, request):
        fact.attributes[otel.EXECUTED_ARGUMENTS] = load(ran.arguments or "{}")
    if ran.name and request.name and ran.name != request.name:
        fact.attributes[otel.EXECUTED_NAME] = ran.name
    if request.hosted:
        fact.attributes[otel.HOSTED] = True
    if server := request.server or ran.server:
        fact.attributes[otel.SERVER] = shorten(server, MAX_NAME_CHARS)
    if operation := request.operation or ran.operation:
        for each in filter(None, (fact, invocation.answer)):
            each.attributes[otel.OPERATION] = shorten(operation, MAX_NAME_CHARS)


def _why_unanswered(invocation: JoinedCall, sees_history: bool) -> str | None:
    if execution := invocation.execution:
        if execution.result.status == "paused":
            return otel.REQUESTED_ONLY
        return otel.UNFINISHED if execution.node.step.is_unfinished or execution.is_cut_short else None
    is_in_sight = sees_history and invocation.call.node and not invocation.request.hosted
    return otel.REQUESTED_ONLY if is_in_sight else None


def _outcome(invocation: JoinedCall, answer: Fact) -> dict[str, Json]:
    execution, shown = invocation.execution, invocation.shown or NO_RESULT
    has_run = execution is not None and execution.result.status != "paused"
    returned = execution.result if execution and has_run else NO_RESULT
    error = execution.node.step.error if execution and has_run else None
    result = value_of(shown if returned.value is None else returned)
    if returned.is_partial and shown.value is not None and _is_within(result, value_of(shown)):
        result = value_of(shown)
    elif returned.value is not None:
        answer.attributes.pop(otel.FROM_HISTORY, None)
        if shown.value is not None and shown.value != returned.value:
            result = _reconcile(result, value_of(shown), answer)
    status = "denied" if invocation.is_denied else returned.status or shown.status
    is_error = error is not None or returned.is_error or shown.is_error or status in ("denied", "cancelled")
    outcome = {"result": result, "is_error": is_error}
    if status:
        outcome["status"] = status
    if error:
        outcome["error"] = error
    if (exit_code := shown.exit_code if returned.exit_code is None else returned.exit_code) is not None:
        answer.attributes[otel.EXIT_CODE] = exit_code
    is_known = returned.value is not None or shown.value is not None
    if recorded := invocation.recorded:
        outcome = recorded | outcome | {"is_error": is_error or recorded["is_error"]}
        outcome["result"] = _reconcile(recorded["result"], result, answer) if is_known else recorded["result"]
    elif not (is_known or error or status) or (returned.is_partial and returned.value and shown.value is None):
        answer.missing = (RESULT_FIELD,)
    return outcome


def _is_within(stump: Json, whole: Json) -> bool:
    return wording(stump, keys=False).rstrip() in wording(whole, keys=False)


def _reconcile(returned: Json, shown: Json, answer: Fact) -> Json:
    """The result is the version that holds all that the model saw. Another version is kept beside it."""
    if is_same_value(returned, shown):
        return returned
    if wording(shown) in wording(returned):
        answer.attributes[otel.SHOWN_TO_MODEL] = shown
        return returned
    answer.attributes[otel.TOOL_RETURNED] = returned
    return shown


def _keep_other_versions(invocation: JoinedCall, execution: Execution, ledger: Ledger) -> None:
    """What a further span of the same run of the tool says, such as an MCP server's, where that is something else."""
    leading = replace(invocation.request, arguments=execution.call.arguments or invocation.request.arguments)
    ledger.told.update((execution.result, *(pause.result for pause in execution.pauses)))
    for step in execution.accounts[1:]:
        call, result = call_in(step), result_in(step)
        ledger.told.update((call, result))
        origin = {"span_id": step.span_id, "span_name": shorten(step.name, MAX_NAME_CHARS)}
        if arguments_differ(call, leading):
            version = origin | {"name": call.name, "arguments": load(call.arguments or "{}")}
            invocation.call.attributes.setdefault(otel.OTHER_VERSIONS, []).append(version)
        if result.value is not None and not is_same_value(value_of(result), value_of(execution.result)):
            holder = invocation.answer or invocation.call
            holder.attributes.setdefault(otel.OTHER_VERSIONS, []).append(origin | {"result": value_of(result)})
