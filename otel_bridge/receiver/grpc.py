"""OTLP over gRPC."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import grpc
from google.protobuf.any_pb2 import Any as AnyMessage
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from otel_bridge.config.settings import Listener
from otel_bridge.otlp import Signal
from otel_bridge.otlp.peeking import HEAD_BYTES
from otel_bridge.otlp.protos import GRPC_SERVICES
from otel_bridge.processors.model.ids import CASE_HEADER, RUN_HEADER
from otel_bridge.receiver.export_service import ExportService
from otel_bridge.receiver.limits import MemoryShare
from otel_bridge.receiver.otlp_answers import success_body
from otel_bridge.receiver.refusals import Attempt, Reason, RefusedError
from otel_bridge.web import address_of
from otel_bridge.web.listening import ListenError, listen

_SERVICES: dict[str, Signal | None] = {
    **{grpc_service: signal for signal, grpc_service in GRPC_SERVICES.items()},
    "opentelemetry.proto.collector.metrics.v1.MetricsService": None,
}
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def make_server(listener: Listener, service: ExportService) -> tuple[grpc.aio.Server, int]:
    """A server that is bound but not started, and its port. Call it on the event loop."""
    # gRPC would only say that binding failed, and log it too.
    listen(*listener.address).close()
    # With reuseport, a second server would silently share the port.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", service.limits.max_bytes)]
    server = grpc.aio.server(options=options)
    for grpc_service in _SERVICES:
        # On the wire a unary call is a stream of one. Read as a stream, it is checked before its body is taken,
        # and one that gRPC refuses for its size is still seen.
        handler: Any = grpc.stream_unary_rpc_method_handler(partial(_export, service, grpc_service))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(grpc_service, {"Export": handler})])
    address = address_of(*listener.address)
    try:
        if tls := listener.tls:
            credentials = grpc.ssl_server_credentials([(tls.key_file.read_bytes(), tls.cert_file.read_bytes())])
            return server, server.add_secure_port(address, credentials)
        return server, server.add_insecure_port(address)
    except RuntimeError:
        raise ListenError(f"can't listen on {address}: check the address, and the TLS files if there are any") from None


async def _export(service: ExportService, grpc_service: str, stream: AsyncIterator[bytes], context: Any) -> bytes:
    metadata = dict(context.invocation_metadata() or ())
    attempt = Attempt("grpc", f"/{grpc_service}/Export", None, metadata.get(RUN_HEADER), metadata.get(CASE_HEADER))
    try:
        service.authorise(metadata.get("authorization"))
        body = await service.limits.in_time(context.read())
        if not isinstance(body, bytes):
            raise service.limits.too_large()
        attempt.head = body[:HEAD_BYTES]
        with MemoryShare(service.limits) as share:
            share.grow(len(body))
            signal = _SERVICES[grpc_service]
            return success_body(signal, await service.take(signal, body, attempt)) if signal else b""
    except RefusedError as refusal:
        # gRPC cancels the call that it refused, and this handler with it.
        await asyncio.shield(service.report_refusal(refusal, attempt))
        await context.abort(_CODES[refusal.reason.value[1]], refusal.message, _trailers(refusal))
        raise


def _trailers(refusal: RefusedError) -> tuple[tuple[str, bytes], ...]:
    if refusal.reason is not Reason.UNAVAILABLE:
        return ()
    retry, detail = RetryInfo(retry_delay=Duration(seconds=1)), AnyMessage()
    detail.Pack(retry)
    status = Status(code=refusal.reason.value[1], message=refusal.message, details=[detail])
    # The Python SDK reads only the first; the specification names the second.
    return ("google.rpc.retryinfo-bin", retry.SerializeToString()), (
        "grpc-status-details-bin",
        status.SerializeToString(),
    )
