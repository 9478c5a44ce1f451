"""A real OTLP server, of grpcio's or the standard library's, that keeps what it gets."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_bridge.otlp.protos import GRPC_SERVICES

GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


class BackEnd:
    def __init__(self):
        self.bodies, self.keys, self.is_down, self.attempts = {"traces": b"", "logs": b""}, set(), False, 0
        self.poison_status, self.retry_after = 400, None

    def take(self, signal, body, key):
        """The HTTP status."""
        self.attempts += 1
        if self.is_down or b"poison" in body:
            return 503 if self.is_down else self.poison_status
        self.bodies[signal] += body
        self.keys.add(key)
        return 200

    def spans(self):
        request = ExportTraceServiceRequest.FromString(self.bodies["traces"])
        return [span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans]


@contextmanager
def over_http(back_end):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(back_end.take(self.path.removeprefix("/v1/"), body, self.headers["api-key"]))
            if back_end.retry_after:
                self.send_header("Retry-After", back_end.retry_after)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def over_grpc(back_end):
    def handler(signal):
        def export(body, context):
            status = back_end.take(signal, body, dict(context.invocation_metadata()).get("api-key"))
            if status != 200:
                context.abort(GRPC_CODES[status], "no")
            return b""

        return {"Export": grpc.unary_unary_rpc_method_handler(export)}

    handlers = [
        grpc.method_handlers_generic_handler(service, handler(signal)) for signal, service in GRPC_SERVICES.items()
    ]
    server = grpc.server(ThreadPoolExecutor(2), handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()
