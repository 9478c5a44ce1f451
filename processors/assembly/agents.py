"""Agent spans: they mark where an agent ended, and fill the holes that model spans leave."""

from bisect import bisect_left, bisect_right

from msgspec.structs import replace

from otel_bridge.processors.assembly.answer import RELAYED
from otel_bridge.processors.assembly.conversation import Conversations
from otel_bridge.processors.assembly.equivalence import wording
from otel_bridge.processors.assembly.facts import Fact, Ledger
from otel_bridge.processors.assembly.matching import MAX_CANDIDATES, Caps
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model.folding import merged
from otel_bridge.processors.model.steps import PROMPT_OPERATION, Call, Item, Kind, Text, is_captured

CREATE_AGENT = "create_agent"
# How many agents above a model call may lend it their text.
_MAX_NESTING = 16


def is_a_run(agent: Node) -> bool:
    """Some spans only define an agent, or only hold what the user said to it."""
    return agent.step.operation not in (CREATE_AGENT, "user_speech", PROMPT_OPERATION)


def without_twins(agents: list[Node], models: list[Node]) -> list[Node]:
    """Two emitters may each give a span for one agent. The one that the model calls are below stands for both."""
    calls: dict[str, dict[str, list[Node]]] = {}
    for node in sorted(models, key=lambda node: node.start_ns):
        if (span := node.agent_span) and span.agent:
            calls.setdefault(span.agent, {}).setdefault(span.step.emitter, []).append(node)
    busy = {node.agent_span for node in models}
    kept = []
    for agent in agents:
        if agent in busy or not (twin := _twin_of(agent, calls.get(agent.agent, {}))):
            kept.append(agent)
            continue
        twin.step = merged(twin.step, agent.step)
        # What wraps the one wraps the other.
        if twin.agent_span in (None, agent) and agent.agent_span is not twin:
            twin.agent_span = agent.agent_span
    return kept


def _twin_of(agent: Node, calls: dict[str, list[Node]]) -> Node | None:
    """`calls` are those below spans of the agent's name, by the emitter of that span."""
    for emitter, theirs in calls.items():
        first = bisect_left(theirs, agent.start_ns, key=lambda node: node.start_ns)
        if emitter != agent.step.emitter and first < len(theirs) and theirs[first].start_ns <= agent.end_ns:
            return theirs[first].agent_span
    return None


def read_conversations(models: list[Node], agents: list[Node], conversations: Conversations, caps: Caps) -> None:
    """Reads the model calls in order, with what only their agents' spans say."""
    _lend_logged_prompts([agent for agent in agents if agent.step.operation == PROMPT_OPERATION], models)
    calls_of = _calls_by_agent(models, agents, caps)
    answers: dict[Node, tuple[Text, Node | None]] = {}
    ordered, starts = list(models), [node.start_ns for node in models]
    last_sayer = {_said(node): node for node in models}
    spoken_for: set[Node | None] = set()
    # Inner agents first, since they know more than those that wrap them.
    for agent in reversed(agents):
        step = agent.step
        if not is_a_run(agent):
            continue
        if calls := calls_of[agent]:
            _lend_prompt(agent, [call for call in calls if call.agent_span is agent] or calls)
            if calls[-1] not in answers and (answer := _answer_of(agent)):
                is_own = _is_own(answer, calls)
                if is_own and (sayer := last_sayer.get((answer.text or "").strip())) and sayer not in calls:
                    answer = replace(answer, kind=answer.kind or RELAYED)
                answers[calls[-1]] = answer, agent if is_own else None
        elif agent not in spoken_for:
            if not any(map(is_captured, step.system + step.input + step.output)):
                continue
            stand_in = replace(agent, step=replace(step, error=None), parent=agent, agent_span=agent)
            ordered.insert(bisect_left(starts, agent.start_ns), stand_in)
        if agent.agent_span and agent.agent_span.tool_span is agent.tool_span:
            spoken_for.add(agent.agent_span)
    definitions = [agent for agent in agents if agent.step.operation == CREATE_AGENT]
    if len(definitions) == 1 and ordered:
        _lend_prompt(definitions[0], ordered)
    for node in ordered:
        conversations.read(node)
        if node.step.kind is Kind.AGENT:
            conversations.gaps.missing.pop(node, None)
        if node in answers:
            conversations.answer(node, *answers[node])


def _calls_by_agent(models: list[Node], agents: list[Node], caps: Caps) -> dict[Node, list[Node]]:
    """An agent's calls are those below it, outside its tools; or failing that, those made while it ran."""
    calls_of: dict[Node, list[Node]] = {}
    for node in models:
        agent = node.agent_span
        for _ in range(_MAX_NESTING):
            if agent is None or agent.tool_span is not node.tool_span:
                break
            calls_of.setdefault(agent, []).append(node)
            agent = agent.agent_span
        else:
            if agent is not None:
                caps.note(node.step, "the agents above a model call")
    loose = sorted((node for node in models if node.agent_span is None), key=lambda node: node.start_ns)
    starts = [node.start_ns for node in loose]
    for agent in agents:
        if agent not in calls_of:
            calls_of[agent] = loose[bisect_left(starts, agent.start_ns) : bisect_right(starts, agent.end_ns)]
    return calls_of


def _lend_logged_prompts(prompts: list[Node], models: list[Node]) -> None:
    """A prompt goes to the next model call of its conversation, where that has no input. Else it is told by itself."""
    turns = sorted((node for node in models if not node.step.side_call), key=lambda node: node.end_ns)
    ends = [node.end_ns for node in turns]
    for prompt, later in zip(prompts, [*prompts[1:], None], strict=True) if prompts else ():
        first = bisect_left(ends, prompt.start_ns)
        conversation = prompt.step.conversation
        calls = (node for node in turns[first : first + MAX_CANDIDATES] if conversation in (0, node.step.conversation))
        if (call := next(calls, None)) is None or any(map(is_captured, call.step.input)):
            continue
        is_overtaken = later and later.step.input and later.step.conversation == conversation
        if prompt.step.input and not (later and is_overtaken and later.start_ns < call.start_ns):
            # The outline keeps the call's own input reported as missing.
            call.step = replace(call.step, input=(Text("user", None), *prompt.step.input))


def _lend_prompt(agent: Node, calls: list[Node]) -> None:
    step, first = agent.step, calls[0]
    system = tuple(filter(_is_system, step.system or step.input[:1]))
    if system and not any(_is_system(item) for call in calls for item in call.step.system + call.step.input[:1]):
        for call in calls:
            call.step = replace(call.step, system=system)
    if any(map(is_captured, step.input)) and not any(any(map(is_captured, call.step.input)) for call in calls):
        # The outline keeps the call's own input reported as missing.
        first.step = replace(first.step, input=(*step.input, Text("user", None)))


def _is_system(item: Item) -> bool:
    return isinstance(item, Text) and item.role == "system" and item.text is not None


def _said(call: Node) -> str:
    texts = (item for item in call.step.output if isinstance(item, Text) and not item.kind and not item.choice)
    return "".join(item.text or "" for item in texts).strip()


def _answer_of(agent: Node) -> Text | None:
    answer = agent.step.output[-1] if agent.step.output else None
    return answer if isinstance(answer, Text) and answer.text and answer.role == "assistant" else None


def _is_own(answer: Text, calls: list[Node]) -> bool:
    """Whether an agent's closing text is more than what its model said."""
    replies, text = list(map(_said, calls)), (answer.text or "").strip()
    if text in replies:
        return False
    if replies[-1] and not any(isinstance(item, Call) for item in calls[-1].step.output):
        if replies[-1] in text:
            _share_out(text, calls, replies)
            return False
        if wording(replies[-1]) in wording(text):
            return False
    return "".join(text.split()) not in "".join("".join(replies).split())


def _share_out(text: str, calls: list[Node], replies: list[str]) -> None:
    """Some agents' answer is all their texts in a row, even those that the model spans leave out."""
    pieces, start, silent = [], 0, None
    for call, reply in zip(calls, replies, strict=True):
        if not reply:
            silent = silent or (call if call.step.output else None)
        elif (found := text.find(reply, start)) < 0:
            return
        else:
            pieces.append((silent, text[start:found].strip()))
            start, silent = found + len(reply), None
    shown = {item.text.strip() for item in calls[-1].step.input if isinstance(item, Text) and item.text}
    for silent, piece in pieces:
        if silent and piece and not any(known in piece for known in shown):
            silent.step = replace(silent.step, output=(Text("assistant", piece), *silent.step.output))


def mark_endings(agents: list[Node], tops: list[Node], ledger: Ledger) -> None:
    """A lifecycle event after each agent's own facts, and an error for each way in which the run failed."""
    endings = {}
    for agent in reversed(agents):
        status = "completed" if agent.step.error is None and not agent.step.is_unfinished else "error"
        endings[agent] = Fact("lifecycle", {"name": "invoke_agent", "status": status}, agent.end_ns, agent)
    told: set[str] = set()
    for node in [*endings, *tops]:
        if (error := node.step.error) is not None and error not in told:
            told.add(error)
            ledger.add(
                Fact("run.error", {"message": error or f"{node.step.name or 'The run'} failed."}, node.end_ns, node)
            )
    for fact in ledger.facts:
        if fact.node and (ending := endings.get(fact.node) or endings.get(fact.node.agent_span or fact.node)):
            ending.after.append(fact)
    for agent, ending in endings.items():
        if agent.agent_span in endings:
            endings[agent.agent_span].after.append(ending)
    ledger.facts += endings.values()
