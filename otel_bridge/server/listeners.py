"""Starts each kind of listener. Each returns its URL, and stops when `started` is left. They raise ListenError."""

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

from starlette.types import ASGIApp

from otel_bridge.config.settings import Listener, ModelReceiver
from otel_bridge.receiver.export_service import ExportService
from otel_bridge.receiver.http import HttpReceiver
from otel_bridge.receiver.wrong_port import noting_grpc
from otel_bridge.web import address_of
from otel_bridge.web.listening import DRAIN_SECONDS, HttpListener, ListenError, listen


async def start_otlp_grpc(listener: Listener, export_service: ExportService, started: AsyncExitStack) -> str:
    from otel_bridge.receiver.grpc import make_server

    server, port = make_server(listener, export_service)
    await server.start()
    started.push_async_callback(server.stop, DRAIN_SECONDS)
    return _url(listener, port)


async def start_otlp_http(listener: Listener, export_service: ExportService, started: AsyncExitStack) -> str:
    return await start_http(listener, HttpReceiver(export_service), noting_grpc(export_service, "OTLP/HTTP"), started)


async def start_http(
    listener: Listener, app: ASGIApp, protocol: type[asyncio.Protocol], started: AsyncExitStack
) -> str:
    cert_file, key_file = (listener.tls.cert_file, listener.tls.key_file) if listener.tls else (None, None)
    with _explaining_tls(listener):
        server = HttpListener(app, cert_file, key_file, protocol)
    socket = listen(*listener.address)
    await started.enter_async_context(server.serving(socket))
    return _url(listener, socket.getsockname()[1])


async def start_model_proxy(
    receiver: ModelReceiver, export_service: ExportService, started: AsyncExitStack
) -> dict[str, str]:
    """Returns the URL that stands for each upstream."""
    from otel_bridge.model_proxy.serving import model_proxy
    from otel_bridge.model_proxy.upstreams import Upstream

    upstreams = [Upstream.at(name, url) for name, url in receiver.upstreams.items()]
    tls = None
    if receiver.tls:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with _explaining_tls(receiver):
            tls.load_cert_chain(receiver.tls.cert_file, receiver.tls.key_file)
    token = receiver.token.get_secret_value() if receiver.token else None
    socket = started.enter_context(listen(*receiver.address))
    await started.enter_async_context(
        model_proxy(
            socket, upstreams, export_service.take_records, token=token, tls=tls, drain_seconds=DRAIN_SECONDS / 2
        )
    )
    return {upstream.name: upstream.address_at(_url(receiver, socket.getsockname()[1])) for upstream in upstreams}


@contextmanager
def _explaining_tls(listener: Listener) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise ListenError(
            f"can't listen on {listener.endpoint}: the TLS files are not a PEM certificate and its key"
        ) from None


def _url(listener: Listener, port: int) -> str:
    """As a client on this machine reaches it."""
    host = listener.address[0]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if listener.tls else 'http'}://{address_of(host, port)}"
