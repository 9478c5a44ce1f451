import asyncio

import pytest

pytest.importorskip("agents")

import agents
from agents import Agent, GuardrailFunctionOutput, RunConfig, Runner, WebSearchTool, function_tool
from openai import AsyncOpenAI

from otel_bridge.adapters.openai_agents import OpenAIAgentsTracingProcessor, observe_openai_agents_run
from tests.adapters.claims import AdapterClaims, collector, functions_of, gaps, lifecycle, question_of, script, sealed
from tests.support import scripted_model as scripted
from tests.support.evidence import events_of, story
from tests.support.scripted_model import scripted_model


@pytest.fixture(autouse=True)
def _no_upload():
    agents.set_trace_processors([])


def llm(model, api=agents.OpenAIResponsesModel):
    return api("scripted", AsyncOpenAI(base_url=model.base_url, api_key="unused", max_retries=0))


async def streamed(agent, text, **options):
    async for _ in Runner.run_streamed(agent, text, **options).stream_events():
        pass


def run(observe, agent, text, runner=Runner.run, **options):
    with observe_openai_agents_run(OpenAIAgentsTracingProcessor(observe)) as processor:
        asyncio.run(runner(agent, text, **options))
    return processor.final_response


class TestResponses(AdapterClaims):
    example, api, runner = "openai_agents_target.py", agents.OpenAIResponsesModel, staticmethod(Runner.run)

    def play(self, observe, scenario, model):
        tools = [
            function_tool(each, failure_error_function=lambda _, error: str(error)) for each in functions_of(scenario)
        ]
        agent = Agent("main", instructions=scenario["system"]["text"], model=llm(model, self.api), tools=tools)
        return run(observe, agent, question_of(scenario), self.runner)


class TestResponsesStreamed(TestResponses):
    runner, test_the_example_serves_a_target = staticmethod(streamed), None


class TestChat(TestResponses):
    api, library, test_the_example_serves_a_target = agents.OpenAIChatCompletionsModel, "OpenAIAgents", None


class TestChatStreamed(TestChat):
    runner, library = staticmethod(streamed), "OpenAI"


@pytest.fixture
def observe():
    return collector()


def test_runs_on_one_event_loop_under_one_trace_do_not_mix():
    async def one(number, model):
        with observe_openai_agents_run(OpenAIAgentsTracingProcessor(observe := collector())):
            await Runner.run(Agent("main", model=llm(model)), f"Ask{number}")
        return story(sealed(observe))

    async def eight(model):
        with agents.trace("all"):
            return await asyncio.gather(*(one(number, model) for number in range(8)))

    with scripted_model({name: each for n in range(8) for name, each in script(f"Ask{n}", f"Re{n}").items()}) as model:
        assert asyncio.run(eight(model)) == [[f"user: Ask{n}", f"assistant: Re{n}"] for n in range(8)]


def test_a_handoff_is_recorded_and_does_not_repeat_the_question(observe):
    with scripted_model(script("Refund", [("transfer_to_billing", {})], "Refunded.")) as model:
        billing = Agent("billing", instructions="Bill.", model=llm(model))
        assert run(observe, Agent("desk", instructions="Route.", model=llm(model), handoffs=[billing]), "Refund")
    document = sealed(observe)
    assert sorted(story(document)[3:5]) == ["result transfer_to_billing: {'assistant': 'billing'}", "system: Bill."]
    assert story(document)[:3] == ["system: Route.", "user: Refund", "call transfer_to_billing {}"]
    assert story(document)[5:] == ["assistant: Refunded."]
    assert lifecycle(document, "handoff")[0]["attributes"] == {"from_agent": "desk", "to_agent": "billing"}


@pytest.mark.parametrize("trips", [False, True])
def test_a_guardrail_is_recorded_and_its_own_agent_does_not_give_the_final_response(observe, trips):
    with scripted_model(script("Ask", "The answer.") | script("Judge", "The verdict.")) as model:

        @agents.output_guardrail
        async def polite(context, agent, output):
            await Runner.run(Agent("judge", model=llm(model)), "Judge")
            return GuardrailFunctionOutput(None, trips)

        agent = Agent("main", model=llm(model), output_guardrails=[polite])
        if trips:
            with pytest.raises(agents.OutputGuardrailTripwireTriggered):
                run(observe, agent, "Ask")
        else:
            assert run(observe, agent, "Ask") == "The answer."
    (check,) = lifecycle(document := sealed(observe), "guardrail")
    assert (check["status"], check["attributes"]) == ("triggered" if trips else "passed", {"guardrail": "polite"})
    assert bool(events_of(document, "run.error")) == trips


def test_a_hosted_tool_is_recorded_as_hosted(observe, monkeypatch):
    def with_search(*arguments):
        whole, stream = scripted.response(*arguments)
        action = {"type": "search", "query": "tides"}
        whole["output"].insert(0, {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": action})
        return whole, stream

    monkeypatch.setitem(scripted.APIS, "responses", with_search)
    with scripted_model(script("Search", "Found.")) as model:
        run(observe, Agent("main", model=llm(model), tools=[WebSearchTool()]), "Search")
    (call,) = events_of(document := sealed(observe), "tool.call")
    assert (call["name"], call["arguments"]["action"]["query"]) == ("web_search", "tides")
    assert call["attributes"]["otel.hosted"]
    assert [line.split()[0] for line in story(document)] == ["user:", "call", "result", "assistant:"]


def test_a_call_that_waits_for_approval_has_no_result_until_it_has_run(observe):
    @function_tool(needs_approval=True)
    def pay(amount: int) -> None:
        """Pays."""

    async def approving(agent, text):
        paused = await Runner.run(agent, text)
        assert story({"events": observe.to_events()}) == ["user: PayIt", 'call pay {"amount": 5}']
        (state := paused.to_state()).approve(paused.interruptions[0])
        await Runner.run(agent, state)

    with scripted_model(script("PayIt", [("pay", {"amount": 5})], "Paid.")) as model:
        run(observe, Agent("main", model=llm(model), tools=[pay]), "PayIt", approving)
    assert story(sealed(observe)) == ["user: PayIt", 'call pay {"amount": 5}', "result pay: None", "assistant: Paid."]


def test_a_last_tool_that_returns_nothing_is_not_taken_for_one_that_never_ran(observe):
    @function_tool
    def send(to: str) -> None:
        """Sends."""

    with scripted_model(script("SendIt", [("send", {"to": "eve"})])) as model:
        run(observe, Agent("main", model=llm(model), tools=[send], tool_use_behavior="stop_on_first_tool"), "SendIt")
    if hasattr(agents.TracingProcessor, "on_local_tool_start"):
        assert story(sealed(observe))[-1] == "result send: None"
    else:
        assert lifecycle(sealed(observe), "tool_without_output")[0]["attributes"]["tool"] == "send"


def test_a_tool_that_is_still_running_when_the_run_ends_is_one_unfinished_call(observe):
    @function_tool
    def wipe(disk: str) -> str:
        """Wipes a disk."""
        observe.finalize()
        return "wiped"

    with scripted_model(script("WipeIt", [("wipe", {"disk": "a"})], "Wiped.")) as model:
        run(observe, Agent("main", model=llm(model), tools=[wipe]), "WipeIt")
    assert story(document := sealed(observe)) == ["user: WipeIt", 'call wipe {"disk": "a"}']
    assert events_of(document, "tool.call")[0]["attributes"]["otel.unfinished"]


def test_other_processors_get_every_span_and_a_run_outside_the_block_is_not_recorded(observe):
    theirs = OpenAIAgentsTracingProcessor(everything := collector())
    agents.add_trace_processor(theirs)
    with scripted_model(script("Inside", "In.") | script("Outside", "Out.")) as model:
        run(observe, Agent("main", model=llm(model)), "Inside")
        asyncio.run(Runner.run(Agent("main", model=llm(model)), "Outside"))
    assert story(sealed(observe)) == ["user: Inside", "assistant: In."]
    assert len(story(sealed(everything))) == 4


@pytest.mark.parametrize("everywhere", [True, False])
def test_where_tracing_is_off_it_says_so(observe, caplog, everywhere):
    agents.set_tracing_disabled(everywhere)
    try:
        with scripted_model(script("Ask", "Told.")) as model:
            run(observe, Agent("main", model=llm(model)), "Ask", run_config=RunConfig(tracing_disabled=not everywhere))
    finally:
        agents.set_tracing_disabled(False)
    assert "tracing is off" in " ".join(gaps(sealed(observe)))
    assert "OPENAI_AGENTS_DISABLE_TRACING" in caplog.text


def test_where_the_sdk_withholds_content_the_report_names_its_switch(observe):
    with scripted_model(script("Ask", "Told.")) as model:
        run(observe, Agent("main", model=llm(model)), "Ask", run_config=RunConfig(trace_include_sensitive_data=False))
    assert observe.report()["status"] == "missing"
    assert "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA" in observe.report()["warning"]


def test_a_tool_that_is_cancelled_has_no_made_up_result(observe):
    begun = asyncio.Event()

    @function_tool(failure_error_function=None)
    async def pay(amount: int) -> str:
        """Pays."""
        begun.set()
        await asyncio.Event().wait()

    async def cancelling(agent, text):
        running = asyncio.create_task(Runner.run(agent, text))
        await begun.wait()
        running.cancel()
        await asyncio.wait([running])

    with scripted_model(script("PayIt", [("pay", {"amount": 5})], "Paid.")) as model:
        run(observe, Agent("main", model=llm(model), tools=[pay]), "PayIt", cancelling)
    assert all(result["is_error"] for result in events_of(sealed(observe), "tool.result"))
    assert story(sealed(observe))[:2] == ["user: PayIt", 'call pay {"amount": 5}']
    assert "cancelled" in " ".join(gaps(sealed(observe)))
