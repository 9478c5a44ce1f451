import asyncio

import pytest

pytest.importorskip("crewai")

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from otel_bridge.adapters.crewai import observe_crewai_run
from tests.adapters.claims import AdapterClaims, collector, functions_of, gaps, lifecycle, question_of, script, sealed
from tests.support.evidence import events_of, story
from tests.support.scripted_model import SCENARIOS, scripted_model


def member(model, role="Assistant", backstory="You help.", tools=(), stream=True, **options):
    llm = LLM(model="openai/gpt-4o", base_url=model.base_url, api_key="unused", stream=stream, max_retries=0)
    return Agent(role=role, goal="Help", backstory=backstory, llm=llm, tools=list(map(tool, tools)), **options)


def task(agent, text, **options):
    return Task(description=text, expected_output="An answer", agent=agent, **options)


def kick_off(observe, *tasks):
    with observe_crewai_run(observe) as run:
        Crew(agents=[each.agent for each in tasks], tasks=list(tasks), cache=False).kickoff()
    return run.final_response


class TestCrew(AdapterClaims):
    # CrewAI wraps the texts in its own prompts.
    example, allowances, library = "crewai_target.py", ("rewraps_messages",), "CrewAI"

    def play(self, observe, scenario, model):
        agent = member(model, backstory=scenario["system"]["text"], tools=functions_of(scenario))
        return kick_off(observe, task(agent, question_of(scenario)))


class TestLoneAgentAsync(TestCrew):
    library, test_the_example_serves_a_target = "OpenAI", None

    def play(self, observe, scenario, model):
        agent = member(model, backstory=scenario["system"]["text"], tools=functions_of(scenario))
        with observe_crewai_run(observe) as run:
            asyncio.run(agent.kickoff_async(question_of(scenario)))
        return run.final_response


@pytest.fixture
def observe():
    return collector()


def test_without_streaming_only_the_text_beside_calls_is_lost_and_that_is_reported(observe):
    scenario = SCENARIOS["rent"]
    with scripted_model() as model:
        agent = member(model, backstory=scenario["system"]["text"], tools=functions_of(scenario), stream=False)
        kick_off(observe, task(agent, question_of(scenario)))
    lost, gap = TestCrew().faults(observe, "rent")
    assert lost == "lost: assistant message mkRentPlan"
    assert "stream=True" in gap


def test_delegated_work_lies_inside_its_call(observe):
    order = {"task": "Inner", "context": "None", "coworker": "Expert"}
    scenarios = script("Outer", [("delegate_work_to_coworker", order)], "Outer answer.") | script("Inner", "Found.")
    with scripted_model(scenarios) as model, observe_crewai_run(observe) as run:
        boss, expert = member(model, "Boss", allow_delegation=True), member(model, "Expert")
        Crew(agents=[boss, expert], tasks=[task(boss, "Outer")]).kickoff()
    document = sealed(observe)
    inside = ["system:", "user:", "assistant:"]
    assert [line.split()[0] for line in story(document)] == [
        "system:",
        "user:",
        "call",
        *inside,
        "result",
        "assistant:",
    ]
    assert [data["attributes"]["otel.agent_name"] for data in lifecycle(document, "invoke_agent")] == ["Expert", "Boss"]
    assert (run.final_response, gaps(document)) == ("Outer answer.", [])


def test_a_task_on_a_thread_of_its_own_is_recorded(observe):
    with scripted_model(script("Aside", "Done aside.") | script("Main", "Done.")) as model:
        aside = task(member(model, "Helper"), "Aside", async_execution=True)
        assert kick_off(observe, aside, task(member(model), "Main", context=[])) == "Done."
    answers = [line for line in story(sealed(observe)) if line.startswith("assistant")]
    assert answers == ["assistant: Done aside.", "assistant: Done."]


def test_a_guardrail_is_recorded(observe):
    verdicts = iter([(False, "too short"), (True, "Told.")])

    def long_enough(output):
        return next(verdicts)

    with scripted_model(script("Ask", "Told.")) as model:
        kick_off(observe, task(member(model), "Ask", guardrail=long_enough))
    checks = lifecycle(document := sealed(observe), "guardrail")
    assert [(check["status"], check["attributes"]["error"]) for check in checks] == [
        ("triggered", "too short"),
        ("passed", None),
    ]
    assert gaps(document) == []


def test_a_failing_model_gives_errors_and_leaves_nothing_unfinished(observe):
    with scripted_model() as model, pytest.raises(Exception, match="no scenario"):
        kick_off(observe, task(member(model), "Unscripted"))
    document = sealed(observe)
    assert "no scenario" in events_of(document, "run.error")[0]["message"]
    assert {data["status"] for data in lifecycle(document, "invoke_agent")} == {"error"}
    assert gaps(document) == []


def test_a_crew_outside_the_block_is_not_recorded_and_that_is_reported(observe):
    with observe_crewai_run(observe):
        pass
    with scripted_model(script("Ask", "Told.")) as model:
        member(model).kickoff("Ask")
    assert story(document := sealed(observe)) == []
    assert "inside the observe_crewai_run block" in " ".join(gaps(document))


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_nested_arguments_survive_crewais_shortened_events(observe, provider):
    arguments = {"order": {"lines": [{"item": "5", "count": 5}], "note": "it's"}}

    def place(order: dict) -> str:
        """Places an order."""
        return "placed"

    with scripted_model(script("Order", [("place", arguments)], "Ordered.")) as model:
        url = model.base_url if provider == "openai" else model.origin
        llm = LLM(model="scripted", provider=provider, base_url=url, api_key="unused")
        kick_off(observe, task(Agent(role="Clerk", goal="Help", backstory="B", llm=llm, tools=[tool(place)]), "Order"))
    (call,) = events_of(document := sealed(observe), "tool.call")
    assert (call["call_id"], call["arguments"]) == ("call_Order_0_0", arguments)
    assert story(document)[3:] == ["result place: placed", "assistant: Ordered."]
    assert lifecycle(document, "history_edited") == []
