"""Agent spans: they mark where an agent ended, and fill the holes that model spans leave."""

from bisect import bisect_left, bisect_right

from msgspec.structs import replace

from otel_bridge.processors.assembly.conversation import Conversations
from otel_bridge.processors.assembly.facts import Fact, Ledger
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.observations import Item, Kind, Text, is_captured

# How many agents above a model call may lend it their text.
_MAX_NESTING = 16


def read_conversations(models: list[Node], agents: list[Node], conversations: Conversations) -> None:
    """Reads the model calls in order, with what only their agents' spans say."""
    calls_of = _calls_by_agent(models, agents)
    last_of: dict[Node, list[Node]] = {}
    stand_ins: list[Node] = []
    spoken_for: set[Node | None] = set()
    for agent in reversed(agents):
        calls = calls_of.get(agent, [])
        if calls:
            _lend_prompt(agent, calls)
            last_of.setdefault(calls[-1], []).append(agent)
        elif agent not in spoken_for and any(
            map(is_captured, agent.step.system + agent.step.input + agent.step.output)
        ):
            stand_ins.append(
                Node(
                    replace(agent.step, error=None),
                    agent.start_ns,
                    agent.end_ns,
                    agent,
                    agent,
                    agent.tool_span,
                    agent.agent,
                )
            )
        elif agent not in spoken_for:
            continue
        if agent.agent_span and agent.agent_span.tool_span is agent.tool_span:
            spoken_for.add(agent.agent_span)
    starts = [node.start_ns for node in models]
    ordered = list(models)
    for node in stand_ins:
        ordered.insert(bisect_left(starts, node.start_ns), node)
    said: set[str] = set()
    for node in ordered:
        conversations.read(node)
        if node.step.kind is Kind.AGENT:
            conversations.missing.pop(node, None)
        for agent in last_of.get(node, ()):
            _add_answer(agent, calls_of[agent], said, conversations)
        said.clear()


def _calls_by_agent(models: list[Node], agents: list[Node]) -> dict[Node, list[Node]]:
    """An agent's calls are those below it, outside its tools; or failing that, those made while it ran."""
    calls_of: dict[Node, list[Node]] = {}
    for node in models:
        agent = node.agent_span
        for _ in range(_MAX_NESTING):
            if agent is None or agent.tool_span is not node.tool_span:
                break
            calls_of.setdefault(agent, []).append(node)
            agent = agent.agent_span
    loose = sorted((node for node in models if node.agent_span is None), key=lambda node: node.start_ns)
    starts = [node.start_ns for node in loose]
    for agent in agents:
        if agent not in calls_of:
            calls_of[agent] = loose[bisect_left(starts, agent.start_ns) : bisect_right(starts, agent.end_ns)]
    return calls_of


def _lend_prompt(agent: Node, calls: list[Node]) -> None:
    step, first = agent.step, calls[0]
    system = tuple(item for item in step.system + step.input[:1] if _is_text(item, "system"))
    if system and not any(
        _is_text(item, "system") for call in calls for item in call.step.system + call.step.input[:1]
    ):
        for call in calls:
            call.step = replace(call.step, system=system[: len(step.system) or 1])
    if any(map(is_captured, step.input)) and not any(any(map(is_captured, call.step.input)) for call in calls):
        # The outline keeps the call's own input reported as missing.
        first.step = replace(first.step, input=(*step.input, Text("user", None)))


def _add_answer(agent: Node, calls: list[Node], said: set[str], conversations: Conversations) -> None:
    """The agent's closing text, unless it is what its model said."""
    answer = agent.step.output[-1] if agent.step.output else None
    if not (isinstance(answer, Text) and answer.text and answer.role == "assistant"):
        return
    outputs = [item for call in calls for item in call.step.output]
    replies = [item.text for item in outputs if isinstance(item, Text) and item.text and not item.kind]
    words = "".join(answer.text.split())
    if words in said or words in "".join("".join(replies).split()):
        return
    said.add(words)
    conversations.answer(calls[-1], answer, agent)


def _is_text(item: Item, role: str) -> bool:
    return isinstance(item, Text) and item.role == role and item.text is not None


def mark_endings(agents: list[Node], tops: list[Node], ledger: Ledger) -> None:
    """A lifecycle event after each agent's own facts, and an error for each way in which the run failed."""
    endings = {
        agent: Fact(
            "lifecycle",
            {"name": "invoke_agent", "status": "completed" if agent.step.error is None else "error"},
            agent.end_ns,
            agent,
        )
        for agent in reversed(agents)
    }
    told: set[str] = set()
    for node in dict.fromkeys([*reversed(agents), *tops]):
        if (error := node.step.error) is not None and error not in told:
            told.add(error)
            ledger.add(
                Fact("run.error", {"message": error or f"{node.step.name or 'The run'} failed."}, node.end_ns, node)
            )
    for fact in ledger.facts:
        if fact.node and (within := fact.node if fact.node in endings else fact.node.agent_span):
            endings[within].after.append(fact)
    for agent, ending in endings.items():
        if agent.agent_span:
            endings[agent.agent_span].after.append(ending)
    ledger.facts += endings.values()
