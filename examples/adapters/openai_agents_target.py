"""An agent of the OpenAI Agents SDK as a Target."""

from agents import Agent, Runner, function_tool, set_trace_processors
from shop import MODEL, PROMPT, find_order, serve

from otel_bridge.adapters.openai_agents import OpenAIAgentsTracingProcessor, observe_openai_agents_run

# Tracing stays on, but nothing is uploaded to OpenAI's dashboard.
set_trace_processors([])

agent = Agent(name="shop", instructions=PROMPT, model=MODEL, tools=[function_tool(find_order)])


async def invoke(context):
    with observe_openai_agents_run(OpenAIAgentsTracingProcessor(context.observe)):
        result = await Runner.run(agent, context.text)
    return {"final_response": result.final_output}


if __name__ == "__main__":
    serve("target-openai-agents", invoke)
