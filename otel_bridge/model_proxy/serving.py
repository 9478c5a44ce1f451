"""The running proxy."""

import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from otel_bridge.model_proxy.placing import Placement
from otel_bridge.model_proxy.recorder import CallRecorder, TakeRecords
from otel_bridge.model_proxy.relay import MAX_HEADER_BYTES, Relay
from otel_bridge.model_proxy.upstreams import Upstream

# aiohttp's complaint about a malformed request quotes it, keys and all.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


@asynccontextmanager
async def model_proxy(
    listener: socket.socket,
    upstreams: Sequence[Upstream],
    take: TakeRecords,
    *,
    own: Placement | None = None,
    token: str | None = None,
    tls: ssl.SSLContext | None = None,
    drain_seconds: float = 0.05,
    on_lost: Callable[[int], None] = lambda count: None,
) -> AsyncIterator[None]:
    """Serves on `listener`. On leaving, calls that outlast `drain_seconds` are cut, and all calls are stored.

    `on_lost` is told how many could not be, if any.
    """

    async def finish_recording() -> None:
        if lost := await recorder.close():
            on_lost(lost)

    async with AsyncExitStack() as started:
        recorder = CallRecorder(take, own)
        started.push_async_callback(finish_recording)
        relay = Relay(upstreams, token, recorder.add)
        started.push_async_callback(relay.close)
        runner = web.AppRunner(
            relay.app,
            # When the agent hangs up, so does the proxy, and the provider stops generating.
            handler_cancellation=True,
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            shutdown_timeout=drain_seconds,
            access_log=None,
            logger=_SILENT,
        )
        await runner.setup()
        started.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, ssl_context=tls, backlog=2048).start()
        yield
