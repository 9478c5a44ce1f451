"""Sends one OTLP request to a back end, and sorts the answer as the specification does."""

import gzip
import ssl
from contextlib import suppress
from enum import Enum
from typing import NamedTuple
from urllib.parse import urlsplit

import grpc
import httpx
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_bridge.config.settings import OtlpExporter
from otel_bridge.otlp import Signal
from otel_bridge.otlp.protos import GRPC_SERVICES

TIMEOUT_SECONDS = 10


class Verdict(Enum):
    TAKEN = "taken"
    # The back end will never take this data: it is bad or too large.
    REFUSED = "refused"
    # Anything else, also a wrong address or credential, may pass or be mended; so the data is kept.
    LATER = "later"


class Delivery(NamedTuple):
    verdict: Verdict
    # A status code or an exception's name.
    detail: str = ""
    wait_seconds: float = 0


def _taken(body: bytes) -> Delivery:
    # The answers for traces and logs have the same fields.
    with suppress(DecodeError):
        if rejected := ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans:
            return Delivery(Verdict.TAKEN, f"{rejected} record(s) rejected")
    return Delivery(Verdict.TAKEN)


class HttpSender:
    def __init__(self, settings: OtlpExporter) -> None:
        headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        self._client = httpx.Client(
            base_url=settings.endpoint,
            headers=headers | {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"},
            timeout=TIMEOUT_SECONDS,
            verify=ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else True,
        )

    def send(self, signal: Signal, body: bytes) -> Delivery:
        try:
            reply = self._client.post(f"v1/{signal}", content=gzip.compress(body, 1))
        except httpx.HTTPError as error:
            return Delivery(Verdict.LATER, type(error).__name__)
        if reply.is_success:
            return _taken(reply.content)
        wait = reply.headers.get("retry-after", "")
        verdict = Verdict.REFUSED if reply.status_code in (400, 413) else Verdict.LATER
        return Delivery(verdict, f"HTTP {reply.status_code}", float(wait) if wait.isdecimal() else 0)

    def close(self) -> None:
        self._client.close()


class GrpcSender:
    def __init__(self, settings: OtlpExporter) -> None:
        url = urlsplit(settings.endpoint)
        self._metadata = tuple((name.lower(), value.get_secret_value()) for name, value in settings.headers.items())
        # gRPC's own back-off would grow to two minutes.
        options = [("grpc.max_reconnect_backoff_ms", 5000)]
        if url.scheme == "https":
            credentials = grpc.ssl_channel_credentials(settings.ca_file.read_bytes() if settings.ca_file else None)
            self._channel = grpc.secure_channel(url.netloc, credentials, options, grpc.Compression.Gzip)
        else:
            self._channel = grpc.insecure_channel(url.netloc, options, grpc.Compression.Gzip)

    def send(self, signal: Signal, body: bytes) -> Delivery:
        export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            f"/{GRPC_SERVICES[signal]}/Export"
        )
        try:
            return _taken(export(body, timeout=TIMEOUT_SECONDS, metadata=self._metadata))
        except grpc.RpcError as error:
            code, retry = error.code(), _retry_info(error)
            is_final = code is grpc.StatusCode.INVALID_ARGUMENT or (
                code is grpc.StatusCode.RESOURCE_EXHAUSTED and not retry
            )
            wait = retry.retry_delay.ToMilliseconds() / 1000 if retry else 0
            return Delivery(Verdict.REFUSED if is_final else Verdict.LATER, code.name, wait)

    def close(self) -> None:
        self._channel.close()


def _retry_info(error: grpc.RpcError) -> RetryInfo | None:
    trailers = {trailer[0]: trailer[1] for trailer in error.trailing_metadata() or ()}  # type: ignore[index]
    with suppress(DecodeError):
        for detail in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
            if detail.Unpack(retry := RetryInfo()):
                return retry
    return None
