"""One loopback port for both OTLP protocols.

There is only one variable for the endpoint, and an agent's code often fixes the protocol.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

# gRPC opens with HTTP/2's preface, "PRI * HTTP/2.0". No HTTP/1 method starts so.
_PREFACE = b"PRI "
_CHUNK_BYTES = 1 << 18


@asynccontextmanager
async def shared_port(http_url: str, grpc_url: str) -> AsyncIterator[str]:
    """The URL of a port that passes each connection on to the receiver of its protocol."""
    open_ends: set[asyncio.StreamWriter] = set()
    connections: set[asyncio.Task[None]] = set()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        open_ends.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            opening = await reader.readexactly(len(_PREFACE))
            receiver = urlsplit(grpc_url if opening == _PREFACE else http_url)
            answers, onward = await asyncio.open_connection(receiver.hostname, receiver.port)
            onward.write(opening)
            await asyncio.gather(_copy(reader, onward), _copy(answers, writer))
        writer.close()
        open_ends.discard(writer)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(connect(reader, writer)))
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for writer in open_ends:
            writer.transport.abort()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while chunk := await source.read(_CHUNK_BYTES):
                sink.write(chunk)
                await sink.drain()
    finally:
        sink.close()
