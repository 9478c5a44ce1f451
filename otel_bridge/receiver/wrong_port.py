"""Lists exports that come to a port that doesn't take them, which would otherwise be lost without a word.

HTTP/1 sent to the gRPC port can't be listed: the gRPC library closes such a connection and tells no one.
"""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from otel_bridge.receiver.export_service import ExportService
from otel_bridge.receiver.http import PROTOBUF, SIGNALS, ExportRequest
from otel_bridge.receiver.refusals import Attempt, Reason, RefusedError

_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def noting_exports(app: ASGIApp, service: ExportService) -> ASGIApp:
    """The API port's application, which now refuses OTLP/HTTP in OTLP's own terms."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            request = ExportRequest(scope, receive, send)
            if request.media_type == PROTOBUF or request.path in SIGNALS:
                refusal = RefusedError(Reason.WRONG_PORT, "this is the API port: send OTLP/HTTP to the OTLP/HTTP port")
                service.list_refusal(refusal, await request.peek())
                return await request.refuse(refusal)
        await app(scope, receive, send)

    return guarded


def noting_grpc(service: ExportService, port_name: str) -> type[asyncio.Protocol]:
    """uvicorn's HTTP/1 protocol, which now lists a connection that opens as gRPC does."""
    message = f"this is the {port_name} port: send gRPC to the OTLP/gRPC port, or set the protocol to http/protobuf"

    class Http1Only(HttpToolsProtocol):
        def data_received(self, data: bytes) -> None:
            if self.cycle is None and data.startswith(_HTTP2_PREFACE):
                service.list_refusal(RefusedError(Reason.WRONG_PORT, message), Attempt("grpc"))
                self.transport.close()
            else:
                super().data_received(data)

    return Http1Only
