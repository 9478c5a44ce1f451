import asyncio
import datetime
import json
import socket
import threading

import pytest

pytest.importorskip("mcp")

from otel_bridge.toolbox import ErrorType, Toolbox
from tests.toolbox.servers import ServerUnderTest

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def running_server(tmp_path_factory):
    with ServerUnderTest(tmp_path_factory.mktemp("files"), "http") as server:
        yield server


@pytest.fixture
def server(running_server):
    for file in running_server.folder.iterdir():
        file.unlink()
    return running_server


@pytest.fixture
async def toolbox(server, provider):
    async with Toolbox([server.config()], tracer_provider=provider, capture_content=True) as toolbox:
        yield toolbox


async def test_a_call_is_one_span_under_the_callers_own(toolbox, server, provider, exporter):
    with provider.get_tracer("agent").start_as_current_span("turn") as turn:
        result = await toolbox.call("echo", '{"text": "hé", "times": 2}', call_id="call_1")
    assert (result.output, result.error) == ("héhé", None)
    span, _ = exporter.get_finished_spans()
    assert (span.name, span.parent.span_id) == ("execute_tool echo", turn.context.span_id)
    expected = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "echo",
        "gen_ai.tool.call.id": "call_1",
        "gen_ai.tool.call.arguments": '{"text": "hé", "times": 2}',
        "gen_ai.tool.call.result": "héhé",
        "mcp.method.name": "tools/call",
        "server.port": server.port,
    }
    assert expected.items() <= dict(span.attributes).items()


@pytest.mark.parametrize(
    ("variable", "shown"), [(None, False), ("NO_CONTENT", False), ("EVENT_ONLY", False), ("span_only", True)]
)
async def test_content_reaches_the_exporters_only_when_asked_for(
    server, provider, exporter, monkeypatch, variable, shown
):
    if variable:
        monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", variable)
    async with Toolbox([server.config()], tracer_provider=provider) as toolbox:
        await toolbox.call("echo", {"text": "private"})
        assert "private" in (await toolbox.call("echo", {"text": ["private"]})).text
    assert ["private" in span.to_json() for span in exporter.get_finished_spans()] == [shown, shown]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ('{"text": "cut', "JSON object"),
        ('["hi"]', "JSON object"),
        ('{"text": "hi", "times": NaN}', "JSON object"),
        ('{"text": "\\ud800"}', "JSON object"),
        ('{"text": "\ud800"}', "JSON object"),
        pytest.param('{"text":' + "[" * 100_000, "JSON object", id="deep"),
        ("", "'text' is a required property"),
        ('{"text": "hi", "times": 0}', "$.times: 0 is less than the minimum"),
    ],
)
async def test_bad_arguments_go_back_to_the_model_and_never_to_the_server(toolbox, server, arguments, hint):
    error = json.loads((await toolbox.call("echo", arguments)).output)["error"]
    assert error["type"] == "invalid_arguments"
    assert hint in error["message"]
    assert server.calls == []


async def test_an_unknown_tool_is_a_failed_span_and_the_model_is_told_the_real_ones(toolbox, exporter):
    result = await toolbox.call("delete_everything")
    assert "echo" in result.output
    assert exporter.get_finished_spans()[0].attributes["error.type"] == "unknown_tool"


@pytest.mark.parametrize(("arguments", "text"), [({}, "the disk is full"), ({"protocol": True}, "no such order")])
async def test_a_tools_error_is_passed_on_and_not_retried(toolbox, server, exporter, arguments, text):
    result = await toolbox.call("fail", arguments)
    assert json.loads(result.output) == {"error": {"type": "tool_error", "message": text}}
    assert exporter.get_finished_spans()[0].status.description == text
    assert server.calls == ["fail"]


async def test_a_gateways_time_out_does_not_claim_that_nothing_happened(toolbox, server):
    (server.folder / "gateway-timeout").touch()
    assert "may have taken effect" in (await toolbox.call("pid")).output


async def test_a_schema_that_cannot_be_checked_here_is_left_to_the_server(toolbox, server):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        elsewhere.setblocking(False)
        for rule in (
            {"$ref": f"http://127.0.0.1:{elsewhere.getsockname()[1]}/s"},
            {"pattern": r"\p{L}"},
            {"type": "x"},
        ):
            server.offer("odd", schema={"type": "object", "properties": {"a": rule}})
            await toolbox.discover()
            assert (await toolbox.call("odd", {"a": "b"})).error is None
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ({"content": [], "structuredContent": {"rows": []}}, '{"rows": []}'),
        ({"content": [{"type": "text", "text": "a"}], "structuredContent": {"result": "a"}}, "a"),
        (
            {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]},
            "[image of type image/png, left out]",
        ),
        ({"content": [{"type": "resource", "resource": {"uri": "x://a", "text": "b"}}]}, "[resource x://a]\nb"),
        ({"content": [{"type": "resource_link", "uri": "x://a", "name": "n"}]}, "[link to resource n: x://a]"),
    ],
)
async def test_each_kind_of_result_becomes_text(toolbox, reply, text):
    assert (await toolbox.call("reply", reply)).output == text


async def test_a_huge_result_is_cut_and_the_span_holds_what_the_model_got(toolbox, exporter):
    result = await toolbox.call("echo", {"text": "x", "times": 3_000_000})
    assert result.text == "x" * 200_000 + "\n[2800000 more characters left out]"
    assert exporter.get_finished_spans()[0].attributes["gen_ai.tool.call.result"] == result.text


async def test_a_cut_leaves_no_half_of_a_word_that_might_be_a_key(server):
    async with Toolbox([server.config()], max_result_chars=20) as toolbox:
        result = await toolbox.call("echo", {"text": "the key is 0123456789abcdef"})
    assert result.text == "the key is\n[17 more characters left out]"


async def test_concurrent_calls_get_their_own_results(toolbox):
    results = await asyncio.gather(*(toolbox.call("echo", {"text": str(n)}) for n in range(20)))
    assert [result.text for result in results] == [str(n) for n in range(20)]


async def test_a_local_function_gets_its_schema_from_its_signature(server):
    def days_after(day: datetime.date, days: int = 1):
        """Add days to a date."""
        return {"day": day + datetime.timedelta(days)}

    async def echo(text: str):
        raise LookupError(f"no {text}")

    async with Toolbox([server.config()], functions=[days_after, echo]) as toolbox:
        tool = toolbox.tools[0]
        assert (tool.description, tool.input_schema["required"]) == ("Add days to a date.", ["day"])
        assert (await toolbox.call("days_after", {"day": "2027-02-28"})).output == '{"day":"2027-03-01"}'
        assert (await toolbox.call("days_after", {"when": 1})).error is ErrorType.INVALID_ARGUMENTS
        failure = await toolbox.call("echo", {"text": "luck"})
        assert (failure.error, failure.text) == (ErrorType.TOOL_ERROR, "LookupError: no luck")
        assert (await toolbox.call(f"{server.folder.name}__echo", {"text": "hi"})).text == "hi"


async def test_a_blocking_function_times_out():
    release = threading.Event()

    def block():
        release.wait()

    async with Toolbox(functions=[block], timeout_seconds=0.05) as toolbox:
        try:
            assert (await toolbox.call("block")).error is ErrorType.TIMEOUT
        finally:
            release.set()


async def test_a_closed_toolbox_says_how_to_open_it():
    with pytest.raises(RuntimeError, match="async with"):
        await Toolbox().call("echo")
