import asyncio

import anyio
import psutil
import pytest

pytest.importorskip("mcp")

from otel_bridge.toolbox import ErrorType, Toolbox
from tests.toolbox.servers import ServerUnderTest

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["stdio", "http", "legacy-http"])
def server(request, tmp_path):
    with ServerUnderTest(tmp_path, request.param) as server:
        yield server


async def gone(pid):
    with anyio.fail_after(60):
        while psutil.pid_exists(pid):
            await anyio.sleep(0.01)


async def test_a_server_dying_in_mid_call_gives_a_marked_error_and_the_next_call_reconnects(server, provider, exporter):
    async with Toolbox([server.config()], tracer_provider=provider) as toolbox:
        first = await toolbox.call("pid")
        bystander = asyncio.create_task(toolbox.call("hang"))
        await server.called("hang")
        lost = await toolbox.call("die")
        assert lost.error is (await bystander).error is ErrorType.CONNECTION_LOST
        assert "may have taken effect" in lost.output
        server.start()
        second = await toolbox.call("pid")
    assert second.error is None
    assert second.text != first.text
    assert server.calls == ["pid", "hang", "die", "pid"]
    (span,) = [span for span in exporter.get_finished_spans() if span.name == "execute_tool die"]
    assert span.attributes["error.type"] == "connection_lost"
    assert "not known" in span.attributes["otel_bridge.not_observable"]
    assert span.attributes["mcp.protocol.version"].startswith("2025" if server.transport == "legacy-http" else "2026")


async def test_a_server_that_restarted_while_idle_costs_no_call(server):
    async with Toolbox([server.config()]) as toolbox:
        pid = int((await toolbox.call("pid")).text)
        psutil.Process(pid).kill()
        server.start()
        await gone(pid)
        results = await asyncio.gather(*(toolbox.call("pid") for _ in range(5)))
    assert [result.error for result in results] == [None] * 5
    assert len({result.text for result in results}) == 1
    assert server.calls == ["pid"] * 6


async def test_a_time_out_is_not_retried_and_spares_the_connection(server):
    async with Toolbox([server.config()], timeout_seconds=2) as toolbox:
        before = await toolbox.call("pid")
        assert (await toolbox.call("hang")).error is ErrorType.TIMEOUT
        assert await toolbox.call("pid") == before
    assert server.calls == ["pid", "hang", "pid"]


async def test_a_server_that_is_down_is_reported_as_not_called(tmp_path):
    with ServerUnderTest(tmp_path, "http") as server:
        async with Toolbox([server.config()]) as toolbox:
            server.stop()
            result = await toolbox.call("pid")
            assert result.error is ErrorType.UNAVAILABLE
            assert "was not sent" in result.output
            server.start()
            assert (await toolbox.call("pid")).error is None


async def test_results_are_still_checked_against_their_schema_after_reconnecting(tmp_path):
    server = ServerUnderTest(tmp_path)
    server.offer("report", outputSchema={"type": "object"})
    async with Toolbox([server.config()]) as toolbox:
        await toolbox.call("die")
        assert (await toolbox.call("report")).error is ErrorType.INVALID_RESULT


async def test_calls_share_one_process_which_ends_with_the_toolbox(tmp_path):
    async with Toolbox([ServerUnderTest(tmp_path).config()]) as toolbox:
        (pid,) = {(await toolbox.call("pid")).text for _ in range(5)}
    assert not psutil.pid_exists(int(pid))


async def test_a_cancelled_call_still_leaves_its_span(tmp_path, provider, exporter):
    server = ServerUnderTest(tmp_path)
    async with Toolbox([server.config()], tracer_provider=provider) as toolbox:
        call = asyncio.create_task(toolbox.call("hang"))
        await server.called("hang")
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert (await toolbox.call("pid")).error is None
    attributes = exporter.get_finished_spans()[0].attributes
    assert attributes["error.type"] == "CancelledError"
    assert "not known" in attributes["otel_bridge.not_observable"]


async def test_closing_the_toolbox_ends_a_call_in_flight(server):
    async with Toolbox([server.config()]) as toolbox:
        call = asyncio.create_task(toolbox.call("hang"))
        await server.called("hang")
    assert (await call).error is ErrorType.CONNECTION_LOST
