"""Sockets, and the HTTP server on them."""

import asyncio
import contextlib
import os
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from otel_bridge.web import address_of

DRAIN_SECONDS = 20


class ListenError(OSError):
    """An address can't be listened on. The message is one line that says why."""


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise ListenError(f"can't listen on {address_of(host, port)}: {reason.lower()}") from None


class HttpListener(uvicorn.Server):
    """Use `serving`, or `serve([socket])` until `should_exit` is set. Signals are left to the caller."""

    def __init__(
        self,
        app: ASGIApp,
        cert_file: Path | None = None,
        key_file: Path | None = None,
        protocol: type[asyncio.Protocol] | None = None,
    ) -> None:
        config = uvicorn.Config(
            app,
            http=protocol or "auto",
            lifespan="off",
            ws="none",
            log_config=None,
            # A request's path and query may hold a secret.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than exporters wait between batches, so that they never send on a connection as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            ssl_certfile=cert_file,
            ssl_keyfile=key_file,
        )
        config.load()
        super().__init__(config)

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        """Serves in the background, and drains on leaving."""
        task = asyncio.create_task(self.serve([listener]))
        try:
            yield
        finally:
            self.should_exit = True
            if self.started and not (self.server_state.connections or self.server_state.tasks):
                # There is nothing to drain, and uvicorn would pause twice all the same.
                for server in self.servers:
                    server.close()
                listener.close()
                task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
