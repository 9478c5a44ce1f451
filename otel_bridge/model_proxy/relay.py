"""Passes each request to its upstream, and the reply back, byte for byte and as the bytes come."""

import asyncio
import hmac
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from otel_bridge.model_proxy.passed_call import Body, PassedCall
from otel_bridge.model_proxy.upstreams import Upstream
from otel_bridge.web import names_loopback

TOKEN_HEADER = "X-OTel-Bridge-Token"
MAX_HEADER_BYTES = 64 << 10
# These concern one connection, and not the call (RFC 9110, 7.6.1).
_OF_ONE_HOP = ("Connection", "Keep-Alive", "Proxy-Connection", "TE", "Transfer-Encoding", "Upgrade")
_FOR_THE_RELAY = ("Host", "Expect", "Proxy-Authorization", TOKEN_HEADER)
# Servers close idle connections, some after 5 s, and a call that is sent on one as it closes would fail.
_IDLE_SECONDS = 4


class _DisconnectedError(aiohttp.ClientError):
    """aiohttp sends some requests again after one of its own errors, but not after this."""


class _Reply(web.StreamResponse):
    """A provider's reply."""

    def __init__(self, source: aiohttp.ClientResponse) -> None:
        super().__init__(status=source.status, reason=source.reason, headers=_end_to_end(source.headers))
        self.absent = [name for name in ("Server", "Content-Type") if name not in source.headers]


class Relay:
    """Make it on the event loop. `record` gets each exchange once it has ended, however it ended."""

    def __init__(self, upstreams: Sequence[Upstream], token: str | None, record: Callable[[PassedCall], None]) -> None:
        self._upstreams, self._token, self._record = upstreams, token, record
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            # The agent decides how long it waits.
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            middlewares=[_send_once],
        )
        self.app = web.Application()
        self.app.router.add_route("*", "/{path:.*}", self._handle)
        self.app.on_response_prepare.append(_remove_added_headers)

    async def close(self) -> None:
        await self._client.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        for upstream in self._upstreams:
            if url := upstream.url_of(request.raw_path):
                return await self._relay(request, upstream, URL(url, encoded=True))
        return _error(404, "the path is under none of this proxy's upstreams")

    def _refusal(self, request: web.Request) -> web.Response | None:
        headers = request.headers
        if self._token:
            if not hmac.compare_digest(headers.get(TOKEN_HEADER, "").encode(errors="replace"), self._token.encode()):
                return _error(401, f"send the model receiver's token in the header {TOKEN_HEADER}")
        # A web page can point a name of its own at 127.0.0.1.
        elif not names_loopback(headers.get("Host", "")):
            return _error(403, "without a token, the Host must be localhost or a loopback address")
        if headers.get("Upgrade", "").lower() == "websocket":
            refusal = _error(426, "a WebSocket can't be recorded, so use HTTP")
            refusal.force_close()
            return refusal
        return None

    async def _relay(self, request: web.Request, upstream: Upstream, url: URL) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = Body(headers.get("content-encoding", ""))
        exchange = PassedCall(request.method, url.raw_path, url.raw_query_string, headers, body)
        try:
            try:
                async with self._client.request(
                    request.method,
                    url,
                    headers=_end_to_end(request.headers, *_FOR_THE_RELAY),
                    data=_copied(request.content, body) if request.body_exists else None,
                    allow_redirects=False,
                    proxy=upstream.via,
                ) as source:
                    reply: web.StreamResponse = await _pass_back(source, request, exchange)
            except (aiohttp.ClientError, OSError) as error:
                exchange.failure = f"{upstream.name} gave no reply: {_cause(error)}"
                reply = _error(502, exchange.failure)
            # A call can fail before all of its request was passed on.
            with suppress(aiohttp.ClientError, OSError):
                async for piece in request.content.iter_any():
                    body.add(piece)
            return reply
        except asyncio.CancelledError:
            exchange.failure = exchange.failure or "the call was cancelled"
            raise
        finally:
            exchange.end_ns = time.time_ns()
            self._record(exchange)


async def _pass_back(source: aiohttp.ClientResponse, request: web.Request, exchange: PassedCall) -> _Reply:
    exchange.status, exchange.reply.coding = source.status, source.headers.get("Content-Encoding", "")
    reply = _Reply(source)
    try:
        await reply.prepare(request)
        async for piece in _copied(source.content, exchange.reply):
            await reply.write(piece)
    except (aiohttp.ClientError, OSError):
        exchange.failure = "the connection broke"
        # The agent must see that the reply broke off, so it gets no proper end.
        if request.transport:
            request.transport.close()
    return reply


async def _copied(stream: aiohttp.StreamReader, copy: Body) -> AsyncIterator[bytes]:
    try:
        async for piece in stream.iter_any():
            copy.add(piece)
            yield piece
    except aiohttp.ClientError:
        # Once a connection has broken, no public method gives what came just before.
        if piece := stream._read_nowait(-1):
            copy.add(piece)
            yield piece
        raise


def _end_to_end(headers: CIMultiDictProxy[str], *dropped: str) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in (*_OF_ONE_HOP, *headers.get("Connection", "").split(","), *dropped):
        kept.popall(name.strip(), None)
    return kept


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _DisconnectedError(_cause(error)) from None


async def _remove_added_headers(request: web.Request, reply: web.StreamResponse) -> None:
    if isinstance(reply, _Reply):
        for name in reply.absent:
            reply.headers.popall(name, None)


def _cause(error: Exception) -> str:
    """The words of other errors may hold the URL, and so a key."""
    if isinstance(error, aiohttp.ClientConnectorError | _DisconnectedError):
        return str(error)
    return type(error).__name__


def _error(status: int, message: str) -> web.Response:
    """In the shape that every provider's client reads."""
    return web.json_response({"error": {"type": "otel_bridge", "message": f"otel-bridge: {message}"}}, status=status)
