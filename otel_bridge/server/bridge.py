"""The running bridge: its store, its receivers and its API, on one event loop."""

import asyncio
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager

from starlette.types import ASGIApp

from otel_bridge.config import Config, ConfigError
from otel_bridge.config.settings import Listener
from otel_bridge.inspector import Inspector
from otel_bridge.metrics import Metrics
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.receiver.http import HttpReceiver
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.receiver.intake import Intake
from otel_bridge.receiver.workers import Workers
from otel_bridge.server.app import api_app
from otel_bridge.server.background import jobs_of
from otel_bridge.store import Store
from otel_bridge.target.gateway import Gateway
from otel_bridge.tokens import ensure_token
from otel_bridge.web import address_of
from otel_bridge.web.listening import DRAIN_SECONDS, HttpListener, ListenError, listen, new_event_loop


class Bridge:
    """Use it as `with Bridge(config).running() as bridge:`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        evidence, receiver = config.exporters.evidence, config.receivers.otlp
        self.token = ensure_token(evidence.token_path)
        if receiver.ingest_token and receiver.ingest_token.get_secret_value() == self.token:
            raise ConfigError("receivers.otlp.ingest_token: it must differ from the token that reads")
        self.store, self.metrics = Store(evidence.store_location), Metrics()
        ingest = Ingest(config, self.store, self.token)
        self.redactor = ingest.redactor
        is_alone = config.service.workers == 1
        self.intake = Intake(receiver, ingest if is_alone else Workers(config, ingest, self.token), self.metrics)
        self._background = jobs_of(config, self.store, self.metrics)
        self.addresses = Addresses(ingest_token=self.intake.token, is_target=config.target is not None)
        self.inspector = Inspector(self.store, self.token, self.addresses, self.intake.refusals)
        self.target = config.target and Gateway(config, self.token, self.store, self.redactor, self.addresses)

    @contextmanager
    def running(self) -> Iterator["Bridge"]:
        """Serves on a thread of its own. On leaving, it drains and closes the store. Raises ListenError."""
        loop, stop = new_event_loop(), asyncio.Event()
        ready: Future[None] = Future()

        def serve() -> None:
            try:
                loop.run_until_complete(self._serve(lambda: ready.set_result(None), stop))
            except Exception as error:
                if ready.done():
                    raise
                ready.set_exception(error)
            finally:
                loop.run_until_complete(loop.shutdown_default_executor())

        thread = threading.Thread(target=serve, name="otel-bridge")
        thread.start()
        try:
            ready.result()
            self._background.start()
            yield self
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            loop.close()
            self.intake.close()
            self._background.stop()
            self.store.close()

    def api_app(self) -> ASGIApp:
        target, pages = self.target.routes() if self.target else (), self.inspector.routes()
        return api_app(self.store, self.token, self.intake.refusals, self.metrics, target=target, pages=pages)

    async def _serve(self, on_ready: Callable[[], None], stop: asyncio.Event) -> None:
        protocols = self.config.receivers.otlp.protocols
        # They stop in the opposite order, so the receivers outlast the runs that the API still serves.
        async with AsyncExitStack() as started:
            if protocols.grpc:
                await self._start_grpc(protocols.grpc, started)
            if protocols.http:
                self.addresses.otlp_http_url = await _start_http(protocols.http, HttpReceiver(self.intake), started)
            if self.target:
                await self.target.start()
                started.push_async_callback(self.target.stop)
            self.addresses.api_url = await _start_http(self.config.exporters.evidence.api, self.api_app(), started)
            on_ready()
            await stop.wait()

    async def _start_grpc(self, listener: Listener, started: AsyncExitStack) -> None:
        from otel_bridge.receiver.grpc import make_server

        server, port = make_server(listener, self.intake)
        await server.start()
        started.push_async_callback(server.stop, DRAIN_SECONDS)
        self.addresses.otlp_grpc_url = _url(listener, port)


async def _start_http(listener: Listener, app: ASGIApp, started: AsyncExitStack) -> str:
    try:
        server = HttpListener(app, listener.tls.cert_file, listener.tls.key_file) if listener.tls else HttpListener(app)
    except ssl.SSLError:
        raise ListenError(
            f"can't listen on {listener.endpoint}: the TLS files are not a PEM certificate and its key"
        ) from None
    socket = listen(*listener.address)
    serving = asyncio.create_task(server.serve([socket]))

    async def stop() -> None:
        server.should_exit = True
        await serving

    started.push_async_callback(stop)
    return _url(listener, socket.getsockname()[1])


def _url(listener: Listener, port: int) -> str:
    """As a client on this machine reaches it."""
    host = listener.address[0]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if listener.tls else 'http'}://{address_of(host, port)}"
