import logging
import sys

import pytest

pytest.importorskip("mcp")

from otel_bridge.toolbox import ErrorType, HttpServer, StdioServer, Toolbox, ToolboxError
from tests.toolbox.servers import ServerUnderTest

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("transport", ["stdio", "http", "legacy-http"])
async def test_every_page_is_read_and_a_new_tool_appears_with_its_schema(tmp_path, transport):
    schema = {"type": "object", "properties": {"tags": {"type": "array", "items": {"enum": ["a", "b"]}}}}
    with ServerUnderTest(tmp_path, transport) as server:
        async with Toolbox([server.config()]) as toolbox:
            assert [tool.name for tool in toolbox.tools] == ["die", "echo", "fail", "hang", "pid", "reply"]
            echo = toolbox.tools[1]
            assert echo.description == "Say it back."
            assert echo.input_schema["$defs"] == {"count": {"type": "integer", "minimum": 1}}
            server.offer("tag", schema=schema)
            assert (await toolbox.discover())[-1].input_schema == schema


async def test_tools_of_one_name_reach_their_own_servers(tmp_path):
    left, right = ServerUnderTest(tmp_path / "left"), ServerUnderTest(tmp_path / "right")
    left.offer("files.read")
    right.offer("files.read")
    async with Toolbox([left.config(), right.config()]) as toolbox:
        assert (await toolbox.call("left__files_read")).text == "left ran files.read"
        assert (await toolbox.call("right__files_read")).text == "right ran files.read"


async def test_a_tool_outside_the_allow_list_is_neither_offered_nor_run(tmp_path, caplog):
    server = ServerUnderTest(tmp_path)
    with caplog.at_level(logging.WARNING):
        async with Toolbox([server.config(allow=["echo", "ecko"])]) as toolbox:
            assert [tool.name for tool in toolbox.tools] == ["echo"]
            assert (await toolbox.call("pid")).error is ErrorType.UNKNOWN_TOOL
    assert server.calls == []
    assert "does not have these allowed tools: ecko" in caplog.text


async def test_an_empty_allow_list_offers_nothing(tmp_path):
    async with Toolbox([ServerUnderTest(tmp_path).config(allow=[])]) as toolbox:
        assert toolbox.tools == []


async def test_a_listing_that_fails_leaves_the_known_tools(tmp_path, monkeypatch):
    monkeypatch.setattr("otel_bridge.toolbox.connection.MAX_PAGES", 10)
    server = ServerUnderTest(tmp_path)
    async with Toolbox([server.config()]) as toolbox:
        known = toolbox.tools
        (tmp_path / "endless").touch()
        with pytest.raises(ToolboxError, match="more than 10 pages"):
            await toolbox.discover()
        assert toolbox.tools == known


async def test_headers_are_sent_and_a_refusal_names_the_status_but_no_secret(tmp_path):
    with ServerUnderTest(tmp_path, "http", ["--token", "right"]) as server:
        async with Toolbox([server.config(headers={"Authorization": "right"})]) as toolbox:
            assert toolbox.tools
        wrong = HttpServer("files", f"{server.url}?key=hunter2", headers={"Authorization": "hunter2"})
        with pytest.raises(ToolboxError) as refusal:
            await Toolbox([wrong]).__aenter__()
    assert str(refusal.value) == "MCP server 'files' could not be reached (HTTP 401)."
    assert "hunter2" not in repr(wrong)


@pytest.mark.parametrize(
    ("command", "args", "timeout", "reason"),
    [
        ("no-such-program", [], 30, "FileNotFoundError"),
        (sys.executable, ["-c", "pass"], 30, "Connection closed"),
        (sys.executable, ["-c", "import sys; sys.stdin.read()"], 0.3, "TimeoutError"),
    ],
)
async def test_a_server_that_does_not_start_is_named_with_the_cause(command, args, timeout, reason):
    with pytest.raises(ToolboxError, match=f"'files' could not be reached.*{reason}"):
        await Toolbox([StdioServer("files", command, args)], connect_timeout_seconds=timeout).__aenter__()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HttpServer("a", "localhost:8000"), "must start with http"),
        (lambda: HttpServer("a", "http://127.0.0.1/mcp", allow="echo"), "allow must be a list"),
        (lambda: StdioServer("a", "python", "server.py"), "args must be a list"),
        (lambda: Toolbox([StdioServer("a", "x"), StdioServer("a", "y")]), "2 MCP servers are named 'a'"),
        (lambda: Toolbox(functions=[lambda: 1]), "name must be"),
        (lambda: Toolbox(timeout_seconds=0), "above 0"),
    ],
)
def test_a_mistaken_setting_is_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()
