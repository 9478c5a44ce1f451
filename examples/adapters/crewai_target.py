"""A CrewAI crew as a Target."""

import os

# CrewAI reads these as it is imported. They switch off its own telemetry and update check, not its event bus.
os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
os.environ.setdefault("CREWAI_TRACING_ENABLED", "false")
os.environ.setdefault("CREWAI_DISABLE_VERSION_CHECK", "true")

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from shop import MODEL, PROMPT, find_order, serve

from otel_bridge.adapters.crewai import observe_crewai_run


def invoke(context):
    # A crew keeps state, so each run has its own. Streaming lets the adapter see text that comes with a tool call.
    llm = LLM(model=MODEL, stream=True)
    clerk = Agent(role="Clerk", goal="Help the customer", backstory=PROMPT, llm=llm, tools=[tool(find_order)])
    task = Task(description=context.text, expected_output="A short answer", agent=clerk)
    with observe_crewai_run(context.observe):
        result = Crew(agents=[clerk], tasks=[task]).kickoff()
    return {"final_response": result.raw}


if __name__ == "__main__":
    serve("target-crewai", invoke)
