"""Lifecycle events for what is no message, call or result: tools offered, approvals, guardrails and handoffs."""

from collections.abc import Iterable, Sequence

from otel_bridge.processors.assembly.equivalence import canonical, value_of, wording
from otel_bridge.processors.assembly.executions import Execution
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_LABEL_CHARS, MAX_NAME_CHARS, shorten
from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.steps import Detail, Item, Kind, Topic

_HAPPENINGS = (Topic.APPROVAL_REQUEST, Topic.APPROVAL_ANSWER, Topic.GUARDRAIL, Topic.HANDOFF)
_DEFAULT_STATUS = {Topic.APPROVAL_REQUEST: "paused"}


def tell_details(found: Iterable[tuple[Node, Sequence[Item]]], ledger: Ledger) -> None:
    """`found` has each record with the details that it showed, in order of start."""
    offers, happenings = _Offers(ledger), _Happenings(ledger)
    for invocation in ledger.invocations:
        for pause in _pauses_of(invocation):
            happenings.add_pause(invocation, pause)
        if _was_refused(invocation):
            happenings.add_refusal(invocation)
    for node, items in found:
        details = [item for item in items if isinstance(item, Detail)]
        if definitions := [detail for detail in details if detail.topic is Topic.TOOL_DEFINITION]:
            offers.add(node, definitions)
        for detail in details:
            if detail.topic in _HAPPENINGS:
                happenings.add(node, detail)


def _pauses_of(invocation: JoinedCall) -> list[Execution]:
    if (execution := invocation.execution) is None:
        return []
    return [*execution.pauses, execution] if execution.result.status == "paused" else execution.pauses


def _was_refused(invocation: JoinedCall) -> bool:
    """The Agents SDK marks no refusal. The tool's span ends with nothing, the agent stops, and once it is resumed the
    model is shown a result, though the tool has not run again."""
    execution, answer = invocation.execution, invocation.answer
    if not (execution and execution.is_cut_short and answer and invocation.shown):
        return False
    agent = execution.node.agent_span
    is_resumed = agent is not None and agent.step.error is None and agent.end_ns <= invocation.shown_ns
    return is_resumed and "openai_agents" in execution.node.step.emitter.replace("-", "_")


class _Offers:
    """A tool's definition is told when it is first offered, and again whenever it changes."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # Each agent may have its own tool of one name, and each emitter its own way to write it.
        self._latest: dict[tuple[str, str, Kind], dict[str, set[Detail]]] = {}
        # For each name, the members of the definition that was told last.
        self._members: dict[str, set[str]] = {}
        self._told: set[Detail] = set()

    def add(self, node: Node, definitions: list[Detail]) -> None:
        """All that one record offers. Two servers may each have a tool of one name."""
        offered: dict[str, set[Detail]] = {}
        for definition in definitions:
            offered.setdefault(definition.name, set()).add(definition)
        latest = self._latest.setdefault((node.agent, node.step.emitter, node.step.kind), {})
        news: dict[str, list[Detail]] = {"offered": [], "changed": []}
        for definition in dict.fromkeys(definitions):
            before = latest.get(definition.name)
            if before is None and not self._is_told(definition):
                news["offered"].append(definition)
            elif before is not None and definition not in before:
                news["changed"].append(definition)
        latest |= offered
        for status, new in news.items():
            if new:
                self._tell(node, status, new)

    def _is_told(self, definition: Detail) -> bool:
        """A tool's span, or a second emitter, may tell a part of it again."""
        return definition in self._told or _members(definition) <= self._members.get(definition.name, set())

    def _tell(self, node: Node, status: str, definitions: list[Detail]) -> None:
        content: dict[str, Json] = {}
        for definition in definitions:
            self._told.add(definition)
            self._members[definition.name] = _members(definition)
            name = definition.name if definition.name not in content else f"{definition.name}#{len(content) + 1}"
            content[name] = load(definition.value)
        data = {"name": Topic.TOOL_DEFINITION.value, "status": status}
        self._ledger.add(Fact("lifecycle", data, node.start_ns, node, {otel.CONTENT: content}))


def _members(definition: Detail) -> set[str]:
    value = load(definition.value)
    members = value.items() if isinstance(value, dict) else [("", value)]
    return {canonical({key: member}) for key, member in members}


class _Happenings:
    """A span and those around it may each tell of one pause or one guardrail."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._by_id = {invocation.request.id: invocation for invocation in ledger.invocations if invocation.request.id}
        self._latest: dict[tuple[Topic, str, str], Fact] = {}

    def add_pause(self, invocation: JoinedCall, pause: Execution) -> None:
        words = dump(value_of(pause.result))
        fact = self._tell(pause.node, Detail(Topic.APPROVAL_REQUEST, invocation.request.name, words), invocation)
        self._latest[Topic.APPROVAL_REQUEST, "", wording(value_of(pause.result))] = fact

    def add_refusal(self, invocation: JoinedCall) -> None:
        assert invocation.execution and invocation.answer
        self.add_pause(invocation, invocation.execution)
        invocation.is_denied = invocation.answer.attributes[otel.INFERRED] = True

    def add(self, node: Node, detail: Detail) -> None:
        content = load(detail.value)
        # A guardrail's verdict may come on one span, and what it saw on another.
        key = (detail.topic, detail.name + detail.call_id, "" if detail.topic is Topic.GUARDRAIL else wording(content))
        if (known := self._latest.get(key)) and _is_retold(known, node, detail):
            if content is not None:
                known.attributes[otel.CONTENT] = content
            if detail.status:
                known.data["status"] = shorten(detail.status, MAX_LABEL_CHARS)
            return
        invocation = self._by_id.get(detail.call_id)
        self._latest[key] = fact = self._tell(node, detail, invocation)
        if invocation and detail.topic is Topic.APPROVAL_ANSWER and detail.status == "denied":
            invocation.is_denied = True
            self._ledger.answer(invocation, fact.time_ns, node).after.append(fact)

    def _tell(self, node: Node, detail: Detail, invocation: JoinedCall | None) -> Fact:
        data = {"name": detail.topic.value}
        if status := detail.status or _DEFAULT_STATUS.get(detail.topic):
            data["status"] = shorten(status, MAX_LABEL_CHARS)
        # An answer is what a resumed run is given. All else is what a span came to.
        fact = Fact("lifecycle", data, node.start_ns if detail.topic is Topic.APPROVAL_ANSWER else node.end_ns, node)
        if subject := detail.name or (invocation.request.name if invocation else ""):
            fact.attributes[otel.SUBJECT] = shorten(subject, MAX_NAME_CHARS)
        if (content := load(detail.value)) is not None:
            fact.attributes[otel.CONTENT] = content
        if detail.call_id:
            fact.attributes[otel.CALL_ID] = shorten(detail.call_id, MAX_NAME_CHARS)
        if invocation:
            fact.after.append(invocation.call)
            invocation.remarks.append(fact)
            if invocation.answer and detail.topic is not Topic.HANDOFF:
                invocation.answer.after.append(fact)
        return self._ledger.add(fact)


def _is_retold(known: Fact, node: Node, detail: Detail) -> bool:
    """By a span within or around the one that told it, with nothing that differs."""
    other = known.node
    if other is None or other is node or node.start_ns > other.end_ns or other.start_ns > node.end_ns:
        return False
    content = load(detail.value)
    has_other_content = content is not None and wording(known.attributes.get(otel.CONTENT, content)) != wording(content)
    has_other_status = bool(detail.status) and known.data.get("status", detail.status) != detail.status
    return not has_other_content and not has_other_status
