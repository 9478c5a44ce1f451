import asyncio
import threading

import pytest

pytest.importorskip("langchain")

from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.documents import Document
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import PromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from otel_bridge import adapters
from otel_bridge.adapters.langchain import AsyncLangChainCallbackHandler, LangChainCallbackHandler
from tests.adapters import chains
from tests.adapters.chains import agent_of, asking, chat_model
from tests.adapters.claims import AdapterClaims, collector, functions_of, gaps, lifecycle, question_of, script, sealed
from tests.support.evidence import events_of, story
from tests.support.scripted_model import SCENARIOS, scripted_model


def scenario_agent(scenario, llm):
    return agent_of(llm, functions_of(scenario), system_prompt=scenario["system"]["text"])


class TestSync(AdapterClaims):
    example, library = "langchain_target.py", "LangChain"
    example_environment = staticmethod(chains.example_environment)

    def play(self, observe, scenario, model):
        handler = LangChainCallbackHandler(observe)
        scenario_agent(scenario, chat_model(model)).invoke(asking(question_of(scenario)), {"callbacks": [handler]})
        return handler.final_response


class TestAsyncStreamed(AdapterClaims):
    library = "LangChain"
    test_the_example_serves_a_target = None

    def play(self, observe, scenario, model):
        handler = AsyncLangChainCallbackHandler(observe)
        agent = scenario_agent(scenario, chat_model(model, "anthropic", streaming=True))
        asyncio.run(agent.ainvoke(asking(question_of(scenario)), {"callbacks": [handler]}))
        return handler.final_response


class TestResponsesApi(AdapterClaims):
    test_the_example_serves_a_target = None

    def play(self, observe, scenario, model):
        pytest.importorskip("langchain_openai")
        handler, llm = LangChainCallbackHandler(observe), chat_model(model, use_responses_api=True)
        scenario_agent(scenario, llm).invoke(asking(question_of(scenario)), {"callbacks": [handler]})
        return handler.final_response


@pytest.fixture
def observe():
    return collector()


@pytest.fixture
def config(observe):
    return {"callbacks": [LangChainCallbackHandler(observe)], "configurable": {"thread_id": "1"}}


def test_other_callbacks_work_beside_it(observe, config):
    config["callbacks"].append(usage := UsageMetadataCallbackHandler())
    with scripted_model() as model:
        scenario_agent(SCENARIOS["rent"], chat_model(model)).invoke(asking("mkRentUser"), config)
    assert usage.usage_metadata["scripted"]["input_tokens"] == observe.report()["usage"]["input_tokens"] == 400


def test_attached_to_the_model_alone_it_records_what_it_sees_and_reports_the_gap(observe, config):
    with scripted_model() as model:
        llm = chat_model(model, callbacks=config["callbacks"])
        scenario_agent(SCENARIOS["rent"], llm).invoke(asking("mkRentUser"))
    document = sealed(observe)
    assert len(events_of(document, "tool.call")) == 4
    assert ["below the root" in gap for gap in gaps(document)] == [True]


def test_an_answer_from_a_model_that_it_cannot_see_is_kept_and_reported(observe, config):
    RunnableLambda(lambda state: {"messages": [AIMessage("Hello.")]}).invoke(asking("Hi."), config)
    assert story(document := sealed(observe)) == ["user: Hi.", "assistant: Hello."]
    assert "showed none of its model calls" in gaps(document)[0]


def test_a_sub_agent_lies_inside_its_tool_call_and_does_not_give_the_final_response(observe, config):
    scenarios = script("Outer", [("ask", {})], "Outer answer.") | script("Inner", "Inner answer.")
    with scripted_model(scenarios) as model:

        def ask() -> str:
            """Asks the expert."""
            agent_of(chat_model(model), [], name="expert").invoke(asking("Inner"))
            return "asked"

        agent_of(chat_model(model), [ask], name="boss").invoke(asking("Outer"), config)
    document = sealed(observe)
    inside = ["user: Inner", "assistant: Inner answer."]
    assert story(document) == ["user: Outer", "call ask {}", *inside, "result ask: asked", "assistant: Outer answer."]
    speakers = [data["attributes"]["otel.agent_name"] for data in events_of(document, "message")]
    assert speakers == ["boss", "expert", "expert", "boss"]
    assert config["callbacks"][0].final_response == "Outer answer."


def test_a_tool_that_pauses_and_resumes_is_one_call_and_no_error(observe, config):
    def pay(amount: int, runtime: ToolRuntime) -> Command:
        """Pays, if a person agrees."""
        message = ToolMessage(f"paid, {interrupt('Pay?')}", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]})

    with scripted_model(script("PayIt", [("pay", {"amount": 5})], "Paid.")) as model:
        agent = agent_of(chat_model(model), [pay], checkpointer=InMemorySaver())
        agent.invoke(asking("PayIt"), config)
        agent.invoke(Command(resume="agreed"), config)
    document = sealed(observe)
    assert story(document) == ["user: PayIt", 'call pay {"amount": 5}', "result pay: paid, agreed", "assistant: Paid."]
    (pause,) = lifecycle(document, "interrupt")
    assert pause["attributes"] == {"langgraph.value": "Pay?", "otel.call_id": "call_PayIt_0_0"}
    assert gaps(document) == []


def test_a_failed_model_call_keeps_its_question_and_its_error(observe, config):
    with scripted_model() as model, pytest.raises(Exception, match="no scenario"):
        agent_of(chat_model(model), []).invoke(asking("Unscripted"), config)
    document = sealed(observe)
    assert story(document)[0] == "user: Unscripted"
    assert "no scenario" in story(document)[1]
    assert lifecycle(document, "invoke_agent")[0]["status"] == "error"


def test_a_plain_chain_with_a_retriever_and_a_text_model_is_recorded(observe, config):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            text = RunnableLambda(str.upper).invoke(query, {"callbacks": run_manager.get_child()})
            return [Document(text)]

    prompt = PromptTemplate.from_template("Explain {found}")
    chain = {"found": Shelf() | (lambda found: found[0].page_content)} | prompt | FakeListLLM(responses=["So."])
    (chain | StrOutputParser()).invoke("tides", config)
    assert story(document := sealed(observe)) == ["user: Explain TIDES", "assistant: So."]
    assert gaps(document) == []


@pytest.mark.parametrize(
    ("value", "shown"), [(None, None), ({"n": float("nan")}, {"n": "nan"}), ("a\ud800", "a\ufffd"), (b"\xff", "\ufffd")]
)
def test_a_tool_that_code_calls_may_return_anything(observe, config, value, shown):
    tool("odd", description="Odd.")(lambda key: value).invoke({"key": "\ud800"}, config)
    assert story(document := sealed(observe)) == ['call odd {"key": "\ufffd"}', f"result odd: {shown}"]
    assert gaps(document) == []


def test_a_tool_that_is_still_running_when_the_run_ends_is_in_the_evidence(observe, config):
    begun, sealed_already = threading.Event(), threading.Event()

    @tool
    def wipe(disk: str) -> str:
        """Wipes a disk."""
        begun.set()
        sealed_already.wait(60)
        return "wiped"

    (thread := threading.Thread(target=wipe.invoke, args=({"disk": "a"}, config))).start()
    assert begun.wait(60)
    document = sealed(observe)
    sealed_already.set()
    thread.join()
    assert story(document) == ['call wipe {"disk": "a"}']
    assert events_of(document, "tool.call")[0]["attributes"]["otel.unfinished"]
    assert "still at work" in gaps(document)[0]


def test_a_handler_takes_a_source_and_a_prefix_for_call_ids():
    def pay(amount: int) -> str:
        """Pays."""
        return '{"paid": true}'

    handler = adapters.LangChainCallbackHandler(collector=collector(), source="mine", call_id_prefix="lc:")
    with scripted_model(script("PayIt", [("pay", {"amount": 5})], "Paid.")) as model:
        agent_of(chat_model(model), [pay]).invoke(asking("PayIt"), {"callbacks": [handler]})
    document = sealed(handler.collector)
    call, result = events_of(document, "tool.call", "tool.result")
    assert (call["call_id"], result["result"]) == ("lc:call_PayIt_0_0", {"paid": True})
    assert {event["source"] for event in document["events"]} == {"mine"}
