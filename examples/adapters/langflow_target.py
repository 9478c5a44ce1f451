"""A Langflow flow as a Target. Needs langchain-openai."""

import os

# Switches off Langflow's own telemetry.
os.environ.setdefault("DO_NOT_TRACK", "true")

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from lfx.components.input_output import ChatInput, ChatOutput
from lfx.components.models_and_agents import AgentComponent
from lfx.custom import Component
from lfx.field_typing import LanguageModel, Tool
from lfx.graph import Graph
from lfx.io import Output
from shop import MODEL, PROMPT, find_order, serve

from otel_bridge.adapters.langflow import observe_langflow_run


class Shop(Component):
    outputs = [Output(name="model", method="build_model"), Output(name="tool", method="build_tool")]  # noqa: RUF012

    def build_model(self) -> LanguageModel:
        return ChatOpenAI(model=MODEL)

    def build_tool(self) -> Tool:
        return tool(find_order)


def build_flow(text):
    """A flow keeps state, so each run has its own."""
    question, shop = ChatInput().set(input_value=text), Shop()
    agent = AgentComponent().set(
        model=shop.build_model, tools=[shop.build_tool], system_prompt=PROMPT, input_value=question.message_response
    )
    return Graph(question, ChatOutput().set(input_value=agent.message_response))


async def invoke(context):
    with observe_langflow_run(context.observe) as run:
        async for _ in build_flow(context.text).async_start():
            pass
    return {"final_response": run.final_response}


if __name__ == "__main__":
    serve("target-langflow", invoke)
