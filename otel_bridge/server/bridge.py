"""The running bridge: its store, its receivers and its API, on one event loop."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager

from starlette.types import ASGIApp

from otel_bridge.config import Config
from otel_bridge.inspector import Inspector
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.receiver.wrong_port import noting_exports, noting_grpc
from otel_bridge.server.app import api_app
from otel_bridge.server.listeners import start_http, start_model_proxy, start_otlp_grpc, start_otlp_http
from otel_bridge.server.pipeline import open_pipeline
from otel_bridge.target.gateway import Gateway
from otel_bridge.web.listening import new_event_loop


class Bridge:
    """Use it as `with Bridge(config).running() as bridge:`. It holds nothing open outside that block."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @contextmanager
    def running(self) -> Iterator["Bridge"]:
        """Serves on a thread of its own. On leaving, it drains and closes the store. Raises ListenError."""
        config = self.config
        with ExitStack() as started:
            self.token, self.store, redactor, self.export_service, self.metrics = started.enter_context(
                open_pipeline(config)
            )
            self.addresses = Addresses(ingest_token=self.export_service.token, is_target=config.target is not None)
            self.inspector = Inspector(self.store, self.token, self.addresses, self.export_service.refusals)
            self.target = config.target and Gateway(
                config, self.token, self.store, redactor, self.addresses, self.export_service.take_records
            )
            started.enter_context(self._serving_thread())
            yield self

    def api_app(self) -> ASGIApp:
        target, pages = self.target.routes() if self.target else (), self.inspector.routes()
        return api_app(self.store, self.token, self.export_service.refusals, self.metrics, target=target, pages=pages)

    @contextmanager
    def _serving_thread(self) -> Iterator[None]:
        stop = asyncio.Event()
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

        with closing(new_event_loop()) as loop:
            thread = threading.Thread(target=serve, name="otel-bridge")
            thread.start()
            try:
                ready.result()
                yield
            finally:
                loop.call_soon_threadsafe(stop.set)
                thread.join()

    async def _serve(self, on_ready: Callable[[], None], stop: asyncio.Event) -> None:
        receivers, export_service, addresses = self.config.receivers, self.export_service, self.addresses
        protocols = receivers.otlp.protocols
        # They stop in the opposite order, so the receivers outlast the runs that the API still serves.
        async with AsyncExitStack() as started:
            if protocols.grpc:
                addresses.otlp_grpc_url = await start_otlp_grpc(protocols.grpc, export_service, started)
            if protocols.http:
                addresses.otlp_http_url = await start_otlp_http(protocols.http, export_service, started)
            if receivers.model:
                addresses.model_urls = await start_model_proxy(receivers.model, export_service, started)
            if self.target:
                await self.target.start()
                started.push_async_callback(self.target.stop)
            api, app = self.config.exporters.evidence.api, noting_exports(self.api_app(), export_service)
            addresses.api_url = await start_http(api, app, noting_grpc(export_service, "API"), started)
            on_ready()
            await stop.wait()
