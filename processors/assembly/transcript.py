"""Everything that a run's steps show, in causal order."""

from dataclasses import dataclass

from otel_bridge.processors.assembly import agents, tool_calls
from otel_bridge.processors.assembly.conversation import Conversations
from otel_bridge.processors.assembly.earlier_turns import mark_earlier_turns
from otel_bridge.processors.assembly.executions import executions_of
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger, causes_first
from otel_bridge.processors.assembly.gaps import INPUT_FIELD
from otel_bridge.processors.assembly.manual import merge_manual
from otel_bridge.processors.assembly.model_calls import model_calls
from otel_bridge.processors.assembly.tree import Node, Tree
from otel_bridge.processors.model.steps import Kind, Step


@dataclass(frozen=True, repr=False)
class Transcript:
    steps: list[Step]
    facts: list[Fact]
    invocations: list[JoinedCall]
    # One node for each model call, tool execution and agent span.
    models: list[Node]
    tools: list[Node]
    agents: list[Node]
    # The opt-in fields that each model call lacks.
    missing: dict[Node, tuple[str, ...]]
    awaiting_parents: list[Step]


def transcribe(steps: list[Step]) -> Transcript:
    """`steps` are one run's, distinct and in order."""
    tree, ledger = Tree(steps), Ledger()
    models = model_calls(tree, steps)
    executions = executions_of(tree.of_kind(Kind.TOOL))
    tool_nodes = [execution.node for execution in executions]
    agent_nodes = agents.without_twins(tree.of_kind(Kind.AGENT), models)
    conversations = Conversations(ledger, tool_calls.unasked(tool_nodes, models))
    agents.read_conversations(models, agent_nodes, conversations)
    agent_nodes = [node for node in agent_nodes if node.step.operation != agents.CREATE_AGENT]
    invocation_of = tool_calls.join(executions, ledger)
    for node, missing in conversations.gaps.missing.items():
        status = "completed" if node.step.error is None and not node.step.is_unfinished else "error"
        ledger.add(Fact("lifecycle", {"name": "model_call", "status": status}, node.end_ns, node, missing=missing))
    tops = [node for node in tree.nodes if node.step.kind is Kind.OTHER and (node.parent is None or node.step.run_id)]
    agents.mark_endings(agent_nodes, tops, ledger)
    for fact in ledger.facts:
        if fact.node and fact.node.tool_span:
            _keep_within(fact, invocation_of[fact.node.tool_span])
    if manual := [step for step in steps if step.kind is Kind.MANUAL]:
        merge_manual(manual, ledger)
    tool_calls.settle(
        ledger.invocations, sees_history=not any(INPUT_FIELD in gap for gap in conversations.gaps.missing.values())
    )
    facts = _calls_before_results(causes_first(sorted(ledger.facts, key=_moment), lambda fact: fact.after))
    mark_earlier_turns(facts, steps)
    return Transcript(
        steps,
        facts,
        ledger.invocations,
        models,
        tool_nodes,
        agent_nodes,
        conversations.gaps.missing,
        tree.awaiting_parents(steps),
    )


def _moment(fact: Fact) -> tuple[int, int]:
    """Spans whose clock is behind all seem to start with their parent. Among them, their own clock still holds."""
    node = fact.node
    if node and node.parent and node.step.start_ns < fact.time_ns == node.parent.start_ns:
        return fact.time_ns, node.step.start_ns
    return fact.time_ns, 0


def _keep_within(fact: Fact, invocation: JoinedCall) -> None:
    """What a tool does, such as running a sub-agent, lies between its call and its result."""
    if invocation.answer and fact is not invocation.answer and fact is not invocation.call:
        fact.after = [*fact.after, invocation.call]
        invocation.answer.after.append(fact)


def _calls_before_results(facts: list[Fact]) -> list[Fact]:
    """Telemetry that contradicts itself can make a circle of causes. This order holds even then."""
    return causes_first(facts, lambda fact: fact.after[:1] if fact.type == "tool.result" else [])
