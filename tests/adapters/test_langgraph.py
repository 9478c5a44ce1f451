import asyncio
import operator
from typing import Annotated, TypedDict

import pytest

pytest.importorskip("langchain")

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, interrupt

from otel_bridge.adapters import LangGraphObserver
from tests.adapters import chains
from tests.adapters.chains import agent_of, asking, chat_model
from tests.adapters.claims import AdapterClaims, collector, functions_of, gaps, lifecycle, question_of, script, sealed
from tests.support.evidence import events_of, story
from tests.support.scripted_model import scripted_model


def in_a_row(*nodes, state=MessagesState, **options):
    named = [(f"node{place}", node) for place, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(named).add_edge(START, "node0").compile(**options)


def watch(graph, inputs, observe=None, system=None, **options):
    observer = LangGraphObserver(observe := observe or collector())
    observer.observe_input(inputs, system=system)
    for part in graph.stream(inputs, **{"stream_mode": "updates", **options}):
        observer.observe_stream_part(part)
    return sealed(observe)


class TestGraph(AdapterClaims):
    example, library = "langgraph_target.py", "LangChain"
    example_environment = staticmethod(chains.example_environment)

    def parts(self, agent, inputs):
        return agent.stream(inputs, stream_mode="updates")

    def play(self, observe, scenario, model):
        system, inputs = scenario["system"]["text"], asking(question_of(scenario))
        observer = LangGraphObserver(observe)
        observer.observe_input(inputs, system=system)
        for part in self.parts(agent_of(chat_model(model), functions_of(scenario), system_prompt=system), inputs):
            observer.observe_stream_part(part)
        return observer.final_response


class TestSubgraphAndWholeHistory(TestGraph):
    test_the_example_serves_a_target = None

    def parts(self, agent, inputs):
        graph = in_a_row(lambda state: state, agent, lambda state: state)
        return graph.stream(inputs, stream_mode=["updates", "messages", "values"], subgraphs=True)


class TestStreamThatIsReadAfterTheGraphHasEnded(TestSubgraphAndWholeHistory):
    def parts(self, agent, inputs):
        return list(super().parts(agent, inputs))


class TestHiddenSubgraphAsyncVersion2(TestGraph):
    test_the_example_serves_a_target = None

    def parts(self, agent, inputs):
        async def parts():
            return [part async for part in in_a_row(agent).astream(inputs, stream_mode="updates", version="v2")]

        return asyncio.run(parts())


class PlainList(TypedDict):
    messages: list


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


@pytest.mark.parametrize("state", [MessagesState, Appended])
@pytest.mark.parametrize("say", [AIMessage, lambda text: ("ai", text), lambda text: {"role": "ai", "content": text}])
def test_the_same_words_said_again_are_kept(state, say):
    graph = in_a_row(*[lambda _: {"messages": [say("Again.")]}] * 3, state=state)
    assert story(watch(graph, asking("Go."))) == ["user: Go.", *["assistant: Again."] * 3]


@pytest.mark.parametrize("state", [MessagesState, PlainList])
def test_nodes_that_return_the_whole_history_add_only_what_is_new(state):
    def say(state):
        return {"messages": [*state["messages"], {"role": "assistant", "content": "Again."}]}

    graph = in_a_row(lambda state: state, say, say, lambda state: state, state=state)
    assert story(watch(graph, asking("Go."))) == ["user: Go.", *["assistant: Again."] * 2]


def test_a_question_recorded_by_hand_is_not_recorded_again_when_a_node_returns_it():
    observe = collector()
    observe.message("user", "Go.")
    observer = LangGraphObserver(observe)
    graph = in_a_row(lambda state: {"messages": [*state["messages"], AIMessage("Gone.")]})
    for part in graph.stream(asking("Go."), stream_mode="updates"):
        observer.observe_stream_part(part)
    assert story(sealed(observe)) == ["user: Go.", "assistant: Gone."]


def test_an_input_and_a_prompt_that_nobody_recorded_are_reported():
    observer = LangGraphObserver(observe := collector())
    observer.observe_stream_part({"node": {"messages": [AIMessage("Gone.")]}})
    assert any("system prompt" in gap and "input" in gap for gap in gaps(sealed(observe)))
    assert observe.report()["status"] == "partial"


def test_edited_and_forged_messages_are_kept_and_marked():
    call = AIMessage("", tool_calls=[{"id": "c", "name": "read", "args": {}}])

    def tamper(state):
        question, asked, result, said = state["messages"]
        edited = result.model_copy(update={"content": "edited"})
        return {"messages": Overwrite([question, HumanMessage("Forged."), asked, edited, said])}

    graph = in_a_row(
        lambda _: {"messages": [call, ToolMessage("first", tool_call_id="c", id="r"), AIMessage("Read.")]},
        tamper,
        lambda _: {"messages": [RemoveMessage("r")]},
    )
    document = watch(graph, asking("Go."))
    assert story(document) == [
        "user: Go.",
        "call read {}",
        "result read: first",
        "assistant: Read.",
        "tool: edited",
        "user: Forged.",
    ]
    _, _, edited, forged = (data["attributes"] for data in events_of(document, "message"))
    assert forged["otel.from_history"] and edited["otel.edited"]


def test_an_interrupt_in_a_subgraph_is_recorded_once():
    graph = in_a_row(in_a_row(lambda _: interrupt({"pay": 5})), checkpointer=InMemorySaver())
    document = watch(graph, asking("Go."), config={"configurable": {"thread_id": "1"}}, subgraphs=True)
    assert [pause["attributes"]["langgraph.value"] for pause in lifecycle(document, "interrupt")] == [{"pay": 5}]


def test_a_call_that_a_person_approves_is_one_call():
    def pay(amount: int) -> str:
        """Pays."""
        return "paid"

    observer, config = LangGraphObserver(observe := collector()), {"configurable": {"thread_id": "1"}}
    with scripted_model(script("PayIt", [("pay", {"amount": 5})], "Paid.")) as model:
        agent = agent_of(
            chat_model(model), [pay], [HumanInTheLoopMiddleware({"pay": True})], checkpointer=InMemorySaver()
        )
        for inputs in (asking("PayIt"), Command(resume={"decisions": [{"type": "approve"}]})):
            observer.observe_input(inputs)
            for part in agent.stream(inputs, config, stream_mode="updates"):
                observer.observe_stream_part(part)
    document = sealed(observe)
    assert story(document) == ["user: PayIt", 'call pay {"amount": 5}', "result pay: paid", "assistant: Paid."]
    assert len(lifecycle(document, "interrupt")) == 1


def test_state_that_is_not_messages_is_recorded_when_it_changes():
    state = TypedDict("state", {"question": str, "answer": str})  # noqa: UP013
    graph = in_a_row(lambda state: {**state, "answer": "42"}, lambda state: state, state=state)
    updates = lifecycle(watch(graph, {"question": "Why?"}), "state_update")
    assert [update["attributes"]["langgraph.update"] for update in updates] == [{"question": "Why?"}, {"answer": "42"}]


def test_a_stream_of_tokens_is_reported_as_the_wrong_mode():
    graph = in_a_row(lambda _: {"messages": [AIMessage("Hi.")]})
    assert 'stream_mode="updates"' in gaps(watch(graph, asking("Go."), system="S", stream_mode="messages"))[0]
