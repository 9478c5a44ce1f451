"""What the pipeline makes of the adapter's and the toolbox's spans."""

import json

import pytest

pytest.importorskip("azure.ai.projects")

from otel_bridge.adapters.azure import AzureAgent, Conversation, StepLimitError, register_agent
from otel_bridge.adapters.otel import OTelGenAISpanProcessor
from otel_bridge.toolbox import Toolbox
from tests.adapters.azure.foundry import MARKER, calls, says, searches
from tests.toolbox.servers import ServerUnderTest

pytestmark = pytest.mark.anyio


@pytest.fixture
def processor(provider):
    processor = OTelGenAISpanProcessor()
    provider.add_span_processor(processor)
    return processor


@pytest.fixture
async def agent(project, provider, tmp_path, monkeypatch):
    # As when the provider is the global one: the MCP SDK then adds a span of its own to each request.
    monkeypatch.setattr("mcp.shared._otel._tracer", provider.get_tracer("mcp-python-sdk"))
    server = ServerUnderTest(tmp_path)
    server.offer("files.read")
    async with (
        Toolbox([server.config()], tracer_provider=provider, capture_content=True) as toolbox,
        AzureAgent(project, "news", toolbox, max_steps=3) as agent,
    ):
        await register_agent(project, "news", model="gpt", instructions="Be brief.", tools=toolbox.tools)
        yield agent


def data(run, kind):
    return [event["data"] for event in run.finalize()["events"] if event["type"] == kind]


def outcomes(run):
    return [(result["name"], result["is_error"]) for result in data(run, "tool.result")]


async def test_a_server_dying_in_mid_call_is_an_error_and_a_gap_and_the_next_call_works(agent, foundry, processor):
    foundry.will([calls("die")], [calls("files_read")], [says("Done.")])
    with processor.capture() as run:
        await agent.run("Go")
    assert [call["name"] for call in data(run, "tool.call")] == ["die", "files_read"]
    assert outcomes(run) == [("die", True), ("files_read", False)]
    (gap,) = (event for event in data(run, "lifecycle") if event["attributes"].get("otel.degraded"))
    assert "whether it took effect" in json.dumps(gap)


async def test_equal_calls_stay_apart_and_one_past_the_step_limit_has_no_result(agent, foundry, processor):
    foundry.will(*([calls("echo", text="again")] for _ in range(3)))
    with processor.capture() as run, pytest.raises(StepLimitError):
        await agent.run("Go")
    assert [call["arguments"] for call in data(run, "tool.call")] == [{"text": "again"}] * 3
    assert outcomes(run) == [("echo", False)] * 2


async def test_failed_searches_and_refused_calls_are_errors(agent, foundry, processor):
    foundry.will(
        [*searches("wind", status="failed"), calls("shred"), {**calls("echo"), "arguments": '{"te'}], [says("No.")]
    )
    with processor.capture() as run:
        await agent.run("Go")
    assert outcomes(run) == [("bing_grounding", True), ("shred", True), ("echo", True)]
    assert data(run, "tool.call")[2]["arguments"] == {"_unparsed": '{"te'}


async def test_a_later_turn_shows_the_history_that_the_service_gave_the_model(agent, foundry, processor):
    conversation = Conversation()
    foundry.will([*searches("wind"), says("More?")], [says(f"Calm{MARKER}", cites="https://news.example/calm")])
    await agent.run("Yes", conversation)
    with processor.capture() as run:
        await agent.run("Yes", conversation)
    texts = [message["text"] for message in data(run, "message")]
    assert texts[:4] == ["Be brief.", "Yes", "More?", "Yes"]
    assert outcomes(run) == [("bing_grounding", False)]
    assert run.final_response == f"Calm{MARKER}"
    assert "earlier turn" in json.dumps(data(run, "lifecycle"))
