"""One loopback port for both OTLP protocols.

There is only one variable for the endpoint, and an agent's code often fixes the protocol.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

from otel_bridge.config.settings import Listener
from otel_bridge.receiver.export_service import ExportService
from otel_bridge.server.listeners import start_otlp_grpc, start_otlp_http

# gRPC opens with HTTP/2's preface, "PRI * HTTP/2.0". No HTTP/1 method starts so.
_PREFACE = b"PRI "
_CHUNK_BYTES = 1 << 18
_ANY_PORT = Listener(endpoint="127.0.0.1:0")


@asynccontextmanager
async def shared_port(listener: socket.socket, export_service: ExportService) -> AsyncIterator[None]:
    """Passes each connection on to the receiver of its protocol. gRPC's is started by its first connection."""
    connections: set[asyncio.Task[None]] = set()
    grpc_url: asyncio.Task[str] | None = None

    async def receiver_for(opening: bytes) -> str:
        nonlocal grpc_url
        if opening != _PREFACE:
            return http_url
        grpc_url = grpc_url or asyncio.create_task(start_otlp_grpc(_ANY_PORT, export_service, receivers))
        return await asyncio.shield(grpc_url)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                opening = await reader.readexactly(len(_PREFACE))
                receiver = urlsplit(await receiver_for(opening))
                answers, onward = await asyncio.open_connection(receiver.hostname, receiver.port)
                onward.write(opening)
                await asyncio.gather(_copy(reader, onward), _copy(answers, writer))
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(connect(reader, writer)))
        task.add_done_callback(connections.discard)

    async with AsyncExitStack() as receivers:
        http_url = await start_otlp_http(_ANY_PORT, export_service, receivers)
        server = await asyncio.start_server(accept, sock=listener)
        try:
            yield
        finally:
            server.close()
            for task in connections:
                task.cancel()
            await asyncio.gather(*connections, *filter(None, [grpc_url]), return_exceptions=True)


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while chunk := await source.read(_CHUNK_BYTES):
                sink.write(chunk)
                await sink.drain()
    finally:
        sink.close()
