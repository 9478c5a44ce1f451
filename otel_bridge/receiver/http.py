"""OTLP over HTTP: protobuf or JSON, plain or compressed. Each answer is in the request's encoding."""

import asyncio
import zlib
from urllib.parse import urlsplit

from google.protobuf import json_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from otel_bridge.otlp import Export
from otel_bridge.otlp.protos import Signal
from otel_bridge.processors.model.ids import CASE_HEADER, RUN_HEADER
from otel_bridge.receiver.intake import Intake, MemoryShare
from otel_bridge.receiver.refusals import Reason, RefusedError
from otel_bridge.web import is_loopback

JSON, PROTOBUF = "application/json", "application/x-protobuf"
# Metrics are accepted and discarded, so that an SDK's default set-up prints no errors.
_SIGNALS: dict[str, Signal | None] = {"/v1/traces": "traces", "/v1/logs": "logs", "/v1/metrics": None}
_WINDOWS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_HEADERS = {Reason.UNAVAILABLE: {"Retry-After": "1"}, Reason.WRONG_METHOD: {"Allow": "POST"}}
_HEADERS |= {Reason.UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"}, Reason.TOO_SLOW: {"Connection": "close"}}
_INFLATE_STEP_BYTES = 1 << 20


class HttpReceiver:
    """An ASGI application."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        status, headers = 200, None
        try:
            answer = await self._take(request, media_type)
        except ClientDisconnect:
            return
        except RefusedError as refusal:
            run_header = request.headers.get(RUN_HEADER) if _SIGNALS.get(scope["path"]) else None
            await self._intake.record(refusal, "http", run_header)
            status, code = refusal.reason.value
            answer, headers = Status(code=code, message=refusal.message), _HEADERS.get(refusal.reason)
        if media_type == JSON:
            response = Response(json_format.MessageToJson(answer, indent=None), status, headers, JSON)
        else:
            response = Response(answer.SerializeToString(), status, headers, PROTOBUF)
        await response(scope, receive, send)

    async def _take(self, request: Request, media_type: str) -> Message:
        intake, headers, path = self._intake, request.headers, request.scope["path"]
        intake.authorise(headers.get("authorization"))
        # A web page can point a name of its own at 127.0.0.1.
        if not intake.token and not _names_loopback(headers.get("host", "")):
            raise RefusedError(
                Reason.WRONG_HOST, "without an ingest token, the Host must be localhost or a loopback address"
            )
        if path not in _SIGNALS:
            raise RefusedError(Reason.WRONG_PATH, "the paths are /v1/traces, /v1/logs and /v1/metrics")
        if request.method != "POST":
            raise RefusedError(Reason.WRONG_METHOD, "exports are sent with POST")
        if media_type not in (JSON, PROTOBUF):
            raise RefusedError(Reason.WRONG_TYPE, f"the Content-Type must be {PROTOBUF} or {JSON}")
        with intake.room() as room:
            try:
                body = await asyncio.wait_for(self._body(request, room), intake.read_seconds)
            except asyncio.TimeoutError:
                raise intake.too_slow() from None
            if not (signal := _SIGNALS[path]):
                return Empty()
            return await intake.take(
                Export(signal, body, media_type == JSON, headers.get(RUN_HEADER), headers.get(CASE_HEADER))
            )

    async def _body(self, request: Request, room: MemoryShare) -> bytes:
        coding = request.headers.get("content-encoding", "").strip().lower()
        if coding not in ("", "identity", *_WINDOWS):
            raise RefusedError(Reason.WRONG_TYPE, "the Content-Encoding must be gzip or deflate, or absent")
        pieces = []
        async for piece in request.stream():
            room.grow(len(piece))
            pieces.append(piece)
        body = b"".join(pieces)
        return await _inflate(body, coding, room) if body and coding in _WINDOWS else body


async def _inflate(packed: bytes, coding: str, room: MemoryShare) -> bytes:
    room.release()
    pieces, inflater = [], zlib.decompressobj(_WINDOWS[coding])
    view, at, rest = memoryview(packed), 0, b""
    try:
        while not inflater.eof or rest or at < len(view):
            if inflater.eof:  # gzip data may be several members in a row.
                inflater = zlib.decompressobj(_WINDOWS[coding])
            if not rest:
                rest, at = bytes(view[at : at + (1 << 16)]), at + (1 << 16)
            piece = inflater.decompress(rest, _INFLATE_STEP_BYTES)
            if not piece and not rest and not inflater.eof:
                raise zlib.error
            rest = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            room.grow(len(piece))
            pieces.append(piece)
            await asyncio.sleep(0)
    except zlib.error:
        raise RefusedError(Reason.UNDECODABLE, f"the {coding} data is corrupt or cut short") from None
    return b"".join(pieces)


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False
