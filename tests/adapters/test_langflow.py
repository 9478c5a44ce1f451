import asyncio
import functools

import pytest

pytest.importorskip("lfx")

from langchain_core.tools import StructuredTool, ToolException, tool
from lfx.components.input_output import ChatInput, ChatOutput
from lfx.components.models_and_agents import AgentComponent
from lfx.custom import Component
from lfx.field_typing import LanguageModel, Tool
from lfx.graph import Graph
from lfx.io import Output

from otel_bridge.adapters.langflow import observe_langflow_run
from tests.adapters.chains import chat_model
from tests.adapters.claims import AdapterClaims, collector, functions_of, gaps, question_of, script, sealed
from tests.support.evidence import story
from tests.support.scripted_model import SCENARIOS, scripted_model


def run(observe, question, last):
    async def play():
        async for _ in Graph(question, ChatOutput().set(input_value=last)).async_start():
            pass

    with observe_langflow_run(observe) as handler:
        asyncio.run(play())
    return handler.final_response


def run_agent(observe, text, model, tools, **options):
    class Parts(Component):
        outputs = [Output(name="model", method="build_model"), Output(name="tools", method="build_tools")]  # noqa: RUF012

        def build_model(self) -> LanguageModel:
            return chat_model(model)

        def build_tools(self) -> Tool:
            return tools

    question, parts = ChatInput().set(input_value=text), Parts()
    agent = AgentComponent().set(
        model=parts.build_model, tools=[parts.build_tools], input_value=question.message_response, **options
    )
    return run(observe, question, agent.message_response)


def telling_errors(function):
    @functools.wraps(function)
    def told(**arguments):
        try:
            return function(**arguments)
        except RuntimeError as error:
            raise ToolException(error) from error

    return StructuredTool.from_function(told, handle_tool_error=True)


class TestFlow(AdapterClaims):
    example = "langflow_target.py"

    def play(self, observe, scenario, model):
        # Without this, Langflow would try the failed tool again and never tell the model.
        tools = [telling_errors(function) for function in functions_of(scenario)]
        return run_agent(observe, question_of(scenario), model, tools, system_prompt=scenario["system"]["text"])


def test_each_try_of_a_tool_that_langflow_retries_is_recorded():
    scenario = SCENARIOS["outage"]
    with scripted_model() as model:
        run_agent(observe := collector(), question_of(scenario), model, list(map(tool, functions_of(scenario))))
    tries = [line.split()[0] for line in story(sealed(observe)) if " restart_service" in line]
    assert sorted(tries) == ["call", "call", "failed", "result"]


def test_one_of_langflows_own_components_as_a_tool_is_recorded():
    with scripted_model(script("Multiply", [("evaluate_expression", {"expression": "6*7"})], "It is 42.")) as model:
        run_agent(observe := collector(), "Multiply", model, [], add_calculator_tool=True)
    _, _, call, result, answer = story(sealed(observe))
    assert (call, answer) == ('call evaluate_expression {"expression": "6*7"}', "assistant: It is 42.")
    assert "42" in result


def test_a_flow_that_calls_nothing_through_langchain_is_reported():
    question = ChatInput().set(input_value="Hello.")
    run(observe := collector(), question, question.message_response)
    assert "other components are not seen" in " ".join(gaps(sealed(observe)))
