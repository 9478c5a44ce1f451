"""OTLP over HTTP: protobuf or JSON, plain or compressed. Each answer is in the request's encoding."""

import asyncio
from contextlib import suppress

from starlette.types import Receive, Scope, Send

from otel_bridge.otlp import Signal, UndecodableError
from otel_bridge.otlp.compression import CODINGS, inflate
from otel_bridge.otlp.peeking import HEAD_BYTES
from otel_bridge.processors.model.ids import CASE_HEADER, RUN_HEADER
from otel_bridge.receiver.export_service import ExportService
from otel_bridge.receiver.ingest import Outcome
from otel_bridge.receiver.limits import MemoryShare
from otel_bridge.receiver.otlp_answers import refusal_body, success_body
from otel_bridge.receiver.refusals import Attempt, Reason, RefusedError
from otel_bridge.web import names_loopback

JSON, PROTOBUF = "application/json", "application/x-protobuf"
# Metrics are accepted and discarded, so that an SDK's default set-up prints no errors.
SIGNALS: dict[str, Signal | None] = {"/v1/traces": "traces", "/v1/logs": "logs", "/v1/metrics": None}
_HEADERS = {
    Reason.UNAVAILABLE: [(b"retry-after", b"1")],
    Reason.WRONG_METHOD: [(b"allow", b"POST")],
    Reason.UNAUTHENTICATED: [(b"www-authenticate", b"Bearer")],
    Reason.TOO_SLOW: [(b"connection", b"close")],
}
_PEEK_SECONDS = 0.5
# Inflating lets other requests go first after about this much work. A step that gives nothing counts as some too.
_INFLATED_AT_ONCE, _STEP_WEIGHT = 1 << 20, 1 << 10


class ExportRequest:
    """An ASGI request, read directly, since a small export's cost is mostly what surrounds it."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        header = self.headers.get
        self.media_type = header("content-type", "").partition(";")[0].strip().lower()
        self.coding = header("content-encoding", "").strip().lower()
        self.attempt = Attempt("http", self.path, header("content-type"), header(RUN_HEADER), header(CASE_HEADER))
        self._receive, self._send = receive, send
        self._first_piece: bytes | None = None

    async def body(self, share: MemoryShare) -> bytes:
        """Uncompressed. Raises RefusedError, or ConnectionAbortedError if the sender has gone."""
        pieces, has_more, self._first_piece = [], True, b""
        while has_more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ConnectionAbortedError
            pieces.append(piece := message.get("body", b""))
            self._first_piece, has_more = self._first_piece or piece, message.get("more_body", False)
            share.grow(len(piece))
        body = b"".join(pieces)
        return await _inflated(body, self.coding, share) if self.coding in CODINGS else body

    async def peek(self) -> Attempt:
        """The attempt with the start of its body, which may name the run."""
        piece = self._first_piece
        if piece is None:
            with suppress(asyncio.TimeoutError):
                piece = (await asyncio.wait_for(self._receive(), _PEEK_SECONDS)).get("body")
        head = (piece or b"")[:HEAD_BYTES]
        if self.coding in CODINGS:
            packed, head = head, b""
            with suppress(UndecodableError):
                head = next(filter(None, inflate(self.coding, [packed])), b"")[:HEAD_BYTES]
        self.attempt.head = head
        return self.attempt

    async def accept(self, signal: Signal | None, outcome: Outcome) -> None:
        await self._answer(200, success_body(signal, outcome, is_json=self.media_type == JSON), [])

    async def refuse(self, refusal: RefusedError) -> None:
        body = refusal_body(refusal, is_json=self.media_type == JSON)
        await self._answer(refusal.reason.value[0], body, _HEADERS.get(refusal.reason, []))

    async def _answer(self, status: int, body: bytes, headers: list[tuple[bytes, bytes]]) -> None:
        media_type = JSON if self.media_type == JSON else PROTOBUF
        headers = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body)), *headers]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})


class HttpReceiver:
    """An ASGI application."""

    def __init__(self, service: ExportService) -> None:
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = ExportRequest(scope, receive, send)
        try:
            self._check(request)
            await request.accept(SIGNALS[request.path], await self._take(request))
        except ConnectionAbortedError:
            return
        except RefusedError as refusal:
            if request.method == "POST" and "origin" not in request.headers:
                await self._service.report_refusal(refusal, await request.peek())
            else:
                # A health check loses no evidence, and any web page can post plain text to loopback.
                self._service.list_refusal(refusal, request.attempt)
            await request.refuse(refusal)

    def _check(self, request: ExportRequest) -> None:
        self._service.authorise(request.headers.get("authorization"))
        # A web page can point a name of its own at 127.0.0.1.
        if not self._service.token and not names_loopback(request.headers.get("host", "")):
            message = "without an ingest token, the Host must be localhost or a loopback address"
            raise RefusedError(Reason.WRONG_HOST, message)
        if request.path not in SIGNALS:
            raise RefusedError(Reason.WRONG_PATH, "the paths are /v1/traces, /v1/logs and /v1/metrics")
        if request.method != "POST":
            raise RefusedError(Reason.WRONG_METHOD, "exports are sent with POST")
        if request.media_type not in (JSON, PROTOBUF):
            raise RefusedError(Reason.WRONG_TYPE, f"the Content-Type must be {PROTOBUF} or {JSON}")
        if request.coding not in CODINGS and request.coding not in ("", "identity"):
            raise RefusedError(Reason.WRONG_TYPE, "the Content-Encoding must be gzip, zstd, zlib or deflate, or absent")

    async def _take(self, request: ExportRequest) -> Outcome:
        with MemoryShare(self._service.limits) as share:
            body = await self._service.limits.in_time(request.body(share))
            if not (signal := SIGNALS[request.path]):
                return Outcome()
            return await self._service.take(signal, body, request.attempt, is_json=request.media_type == JSON)


async def _inflated(packed: bytes, coding: str, share: MemoryShare) -> bytes:
    share.release()
    pieces, work = [], 0
    try:
        for piece in inflate(coding, [packed]):
            share.grow(len(piece))
            if piece:
                pieces.append(piece)
            if (work := work + len(piece) + _STEP_WEIGHT) >= _INFLATED_AT_ONCE:
                work = 0
                await asyncio.sleep(0)
    except UndecodableError as error:
        raise RefusedError(Reason.UNDECODABLE, str(error)) from None
    return b"".join(pieces)
