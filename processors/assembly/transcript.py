"""Everything that a run's steps show, in causal order."""

from dataclasses import dataclass

from otel_bridge.processors.assembly import agents, tool_calls
from otel_bridge.processors.assembly.conversation import Conversations
from otel_bridge.processors.assembly.details import tell_details
from otel_bridge.processors.assembly.earlier_turns import mark_earlier_turns
from otel_bridge.processors.assembly.executions import executions_of, resumed
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger, causes_first, model_of
from otel_bridge.processors.assembly.gaps import INPUT_FIELD
from otel_bridge.processors.assembly.guessed_tools import guessed_executions
from otel_bridge.processors.assembly.holdings import Holdings
from otel_bridge.processors.assembly.leftovers import DifferingAccount, tell_other_versions
from otel_bridge.processors.assembly.manual import merge_manual
from otel_bridge.processors.assembly.matching import Caps
from otel_bridge.processors.assembly.model_calls import model_calls
from otel_bridge.processors.assembly.outcomes import RESULT_FIELD, settle
from otel_bridge.processors.assembly.piecing import awaiting_next_turn, pieced_together
from otel_bridge.processors.assembly.side_call_marks import mark_side_calls
from otel_bridge.processors.assembly.tree import Node, Tree
from otel_bridge.processors.assembly.unread import UnreadRecord, tell_inner_errors, tell_unread
from otel_bridge.processors.assembly.witnesses import Disagreement, disagreements
from otel_bridge.processors.model.steps import Kind, Step

Lack = tuple[Node, tuple[str, ...]]


@dataclass(frozen=True, repr=False)
class Transcript:
    steps: list[Step]
    facts: list[Fact]
    invocations: list[JoinedCall]
    # One node for each model call, tool execution and agent span.
    models: list[Node]
    tools: list[Node]
    agents: list[Node]
    # The opt-in fields that each model call lacks; and each lack of a model call or a tool, with its span.
    missing: dict[Node, tuple[str, ...]]
    lacks: list[Lack]
    awaiting_parents: list[Step]
    unread: list[UnreadRecord]
    # The accounts of a call that have something that the leading one lacks.
    differing: list[DifferingAccount]
    disagreements: list[Disagreement]
    # The first model call of each conversation that starts the run over.
    restarts: list[Node]
    caps: Caps


def transcribe(steps: list[Step]) -> Transcript:
    """`steps` are one run's, distinct and in order. Each pass builds on those before it."""
    steps = pieced_together(steps)
    tree, ledger, caps = Tree(steps), Ledger(), Caps()
    awaiting_parents = tree.awaiting_parents(steps)

    # One node for each operation, however many spans tell of it.
    models = model_calls(tree, steps, caps)
    executions = resumed(executions_of(tree.of_kind(Kind.TOOL), caps))
    agent_nodes = agents.without_twins(tree.of_kind(Kind.AGENT), models)
    awaiting_parents = awaiting_parents or awaiting_next_turn(models, [execution.node for execution in executions])

    # What was said and asked for; then what ran, and what else happened.
    conversations = Conversations(ledger, tool_calls.unasked(executions, models), caps)
    agents.read_conversations(models, agent_nodes, conversations, caps)
    agent_nodes = list(filter(agents.is_a_run, agent_nodes))
    guesses = guessed_executions(tree, executions, ledger)
    invocation_of = tool_calls.join(executions, guesses, ledger, caps)
    executions += [guess for guess in guesses if guess.node in invocation_of]
    details = [(tree.node_of(step), step.details) for step in steps if step.details] + conversations.details
    tell_details(sorted(details, key=lambda found: found[0].start_ns), ledger)
    missing = conversations.gaps.missing
    for node, fields in missing.items():
        status = "completed" if node.step.error is None and not node.step.is_unfinished else "error"
        data = {"name": "model_call", "status": status}
        ledger.add(Fact("lifecycle", data, node.end_ns, node, model_of(node), missing=fields))
    tops = [node for node in tree.nodes if node.step.kind is Kind.OTHER and (node.parent is None or node.step.run_id)]
    agents.mark_endings(agent_nodes, tops, ledger)
    mark_side_calls(conversations.thread_of, ledger.facts)
    if manual := [step for step in steps if step.kind is Kind.MANUAL]:
        merge_manual(manual, ledger)
    settle(ledger, sees_history=not any(INPUT_FIELD in fields for fields in missing.values()))

    # Whatever arrived and is still in no event.
    lacks, holdings = _lacks(missing, ledger.invocations), Holdings(ledger.facts)
    differing = tell_other_versions(steps, tree, ledger, holdings)
    tell_inner_errors(steps, tree, ledger, holdings)
    lacking = {node for node, _ in lacks} if models or executions else None
    unread = tell_unread(steps, tree, lacking, ledger, holdings)

    facts = _in_causal_order(ledger.facts, invocation_of)
    disputed = list(disagreements(steps, models, ledger.invocations))
    mark_earlier_turns(facts, steps)
    return Transcript(
        steps=steps,
        facts=facts,
        invocations=ledger.invocations,
        models=models,
        tools=[execution.node for execution in executions],
        agents=agent_nodes,
        missing=missing,
        lacks=lacks,
        awaiting_parents=awaiting_parents,
        unread=unread,
        differing=differing,
        disagreements=disputed,
        restarts=conversations.restarts,
        caps=caps,
    )


def _lacks(of_models: dict[Node, tuple[str, ...]], invocations: list[JoinedCall]) -> list[Lack]:
    lacks = list(of_models.items())
    for invocation in invocations:
        for fact in (invocation.call, invocation.answer):
            if fact and fact.missing and (node := invocation.span or fact.node):
                lacks.append((node, fact.missing))
        if (execution := invocation.execution) and execution.is_cut_short and not invocation.answer:
            lacks.append((execution.node, (RESULT_FIELD,)))
    return lacks


def _in_causal_order(facts: list[Fact], invocation_of: dict[Node, JoinedCall]) -> list[Fact]:
    for fact in facts:
        if fact.node and fact.node.tool_span:
            _keep_within(fact, invocation_of[fact.node.tool_span])
    ordered = causes_first(sorted(facts, key=_moment), lambda fact: fact.after)
    # Telemetry that contradicts itself can make a circle of causes. A call comes before its result even then.
    return causes_first(ordered, lambda fact: fact.after[:1] if fact.type == "tool.result" else [])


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
