import asyncio
import json

import pytest

pytest.importorskip("azure.ai.projects")

from openai import InternalServerError

from otel_bridge.adapters.azure import AgentError, AzureAgent, Citation, Conversation, StepLimitError, register_agent
from otel_bridge.toolbox import Toolbox
from tests.adapters.azure.foundry import MARKER, calls, says, searches
from tests.toolbox.servers import ServerUnderTest

pytestmark = pytest.mark.anyio


async def register(project, toolbox, **options):
    return await register_agent(project, "news", model="gpt", instructions="Be brief.", tools=toolbox.tools, **options)


@pytest.fixture
def filed():
    return []


@pytest.fixture
async def agent(project, provider, filed):
    async def file(text: str):
        filed.append(text)
        if text == "slowly":
            await asyncio.Event().wait()
        return "filed"

    async with (
        Toolbox(functions=[file], tracer_provider=provider) as toolbox,
        AzureAgent(project, "news", toolbox, max_steps=3) as agent,
    ):
        await register(project, toolbox)
        yield agent


def outputs(request):
    return [item["output"] for item in request["input"] if item["type"] == "function_call_output"]


def error_types(request):
    return [json.loads(output)["error"]["type"] for output in outputs(request)]


def unseen(exporter):
    return [
        text for span in exporter.get_finished_spans() if (text := span.attributes.get("otel_bridge.not_observable"))
    ]


async def test_registering_again_writes_a_version_only_for_a_change_which_a_running_agent_picks_up(
    project, foundry, tmp_path
):
    server = ServerUnderTest(tmp_path)
    async with Toolbox([server.config(allow=["pid", "tag"])]) as toolbox, AzureAgent(project, "news", toolbox) as agent:
        assert (await register(project, toolbox, bing_connection_id="bing")).version == "1"
        assert (await register(project, toolbox, bing_connection_id="bing")).version == "1"
        assert foundry.agents["news"][0]["definition"]["tools"] == [
            {
                "type": "function",
                "name": "pid",
                "description": "",
                "parameters": {"type": "object", "properties": {}},
                "strict": False,
            },
            {
                "type": "bing_grounding",
                "bing_grounding": {"search_configurations": [{"project_connection_id": "bing"}]},
            },
        ]
        foundry.will([says("Hello.")], [calls("tag")], [says("Tagged.")])
        await agent.run("Hi")

        server.offer("tag")
        async with Toolbox([server.config()]) as another:
            assert (await register(project, another)).version == "2"
        await agent.run("Tag it")
    assert server.calls == ["tag"]
    assert [request["agent_reference"]["version"] for request in foundry.requests] == ["1", "2", "2"]


async def test_the_loop_runs_calls_in_order_and_returns_the_reply_with_its_sources(agent, foundry, filed):
    foundry.will(
        [*searches("grid"), calls("file", text="a"), calls("file", text="b")],
        [says(f"Wind is up{MARKER}.", cites="https://news.example/wind")],
    )
    reply = await agent.run("News?")
    assert filed == ["a", "b"]
    assert outputs(foundry.requests[1]) == ["filed", "filed"]
    assert reply.text == f"Wind is up{MARKER}."
    assert reply.citations == (Citation("https://news.example/wind", "Grid news", MARKER),)
    assert reply.searches == ({"query": "grid"},)
    assert (reply.input_tokens, reply.output_tokens) == (20, 6)


async def test_by_default_no_content_reaches_an_exporter_but_the_search_is_reported(agent, foundry, exporter):
    foundry.will([*searches("private"), calls("file", text="private")], [says("private")])
    await agent.run("private")
    spans = exporter.get_finished_spans()
    assert [span.name for span in spans] == ["chat gpt", "execute_tool file", "chat gpt", "invoke_agent news"]
    assert not any("private" in span.to_json() or "Be brief" in span.to_json() for span in spans)
    assert ["Bing" in text for text in unseen(exporter)] == [True]


async def test_the_models_mistakes_go_back_to_it(agent, foundry, filed):
    foundry.will([calls("shred"), calls("file", text=1), {**calls("file"), "arguments": '{"te'}], [says("Sorry.")])
    assert (await agent.run("Go")).text == "Sorry."
    assert error_types(foundry.requests[1]) == ["unknown_tool", "invalid_arguments", "invalid_arguments"]
    assert filed == []


async def test_the_step_limit_stops_the_loop_and_the_conversation_goes_on(agent, foundry, filed):
    conversation = Conversation()
    foundry.will(*([calls("file", text=str(n))] for n in range(3)), [says("Stopped.")])
    with pytest.raises(StepLimitError, match="3 steps"):
        await agent.run("Loop", conversation)
    assert (await agent.run("Stop", conversation)).text == "Stopped."
    assert filed == ["0", "1"]
    assert error_types(foundry.requests[-1]) == ["not_run"]


async def test_after_an_outage_a_result_is_delivered_once_and_its_call_is_not_repeated(agent, foundry, filed, exporter):
    conversation = Conversation()
    foundry.will([calls("file", text="a")], 500, 500, 500, 503, [says("It was filed.")])
    with pytest.raises(InternalServerError):
        await agent.run("File it", conversation)
    await agent.run("Did you?", conversation)
    assert filed == ["a"]
    shown = foundry.shown(foundry.requests[-1])
    assert [item.get("content") or item["output"] for item in shown] == ["File it", "filed", "Did you?"]
    assert ["request to Azure failed" in text for text in unseen(exporter)] == [True, True]


async def test_after_a_cancelled_turn_the_model_learns_which_call_may_have_run(agent, foundry, filed):
    conversation = Conversation()
    foundry.will([calls("file", text="slowly"), calls("file", text="next")], [says("Unsure.")])
    turn = asyncio.create_task(agent.run("File it", conversation))
    while not filed:
        await asyncio.wait([turn], timeout=0.01)
    turn.cancel()
    await agent.run("Well?", conversation)
    assert error_types(foundry.requests[-1]) == ["cancelled", "not_run"]
    assert filed == ["slowly"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "content_filter"),
        ({"status": "failed", "error": {"code": "server_error", "message": "Oops."}}, "server_error"),
    ],
)
async def test_calls_in_an_unfinished_response_are_not_run(agent, foundry, filed, fields, reason):
    foundry.will({**fields, "output": [calls("file", text="half")]})
    with pytest.raises(AgentError, match=reason):
        await agent.run("Go")
    assert filed == []


async def test_a_refusal_is_a_reply_and_silence_is_an_error(agent, foundry):
    foundry.will([{**says(""), "content": [{"type": "refusal", "refusal": "No."}]}], [])
    assert (await agent.run("Go")).text == "No."
    with pytest.raises(AgentError, match="without a reply"):
        await agent.run("Go")


async def test_two_messages_at_once_take_turns_in_one_conversation(agent, foundry):
    conversation = Conversation()
    foundry.will([calls("file", text="a")], [says("One.")], [says("Two.")])
    replies = await asyncio.gather(agent.run("1", conversation), agent.run("2", conversation))
    assert [reply.text for reply in replies] == ["One.", "Two."]
    assert [request.get("previous_response_id") for request in foundry.requests] == [None, "resp_1", "resp_2"]


async def test_an_agent_that_was_never_registered_says_so(project):
    async with Toolbox() as toolbox, AzureAgent(project, "nobody", toolbox) as agent:
        with pytest.raises(AgentError, match=r"no agent named 'nobody'\. Register it"):
            await agent.run("Hi")
