"""Sends one OTLP request to a back end, and sorts the answer as the specification does."""

import gzip
import ssl
import time
from contextlib import suppress
from datetime import timezone
from email.utils import parsedate_to_datetime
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
    LATER = "later"
    # The specification forbids a retry after these two. A part of bad data may be good; nothing helps a wrong address.
    BAD_DATA = "bad data"
    BAD_ADDRESS = "bad address or credential"


_HTTP_VERDICTS = {
    **dict.fromkeys((429, 502, 503, 504), Verdict.LATER),
    **dict.fromkeys((*range(300, 400), 401, 403, 404, 405, 407, 415, 501), Verdict.BAD_ADDRESS),
}
_GRPC_VERDICTS = {
    **dict.fromkeys(("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE"), Verdict.LATER),
    **dict.fromkeys(("UNAVAILABLE", "DATA_LOSS"), Verdict.LATER),
    **dict.fromkeys(("UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "UNIMPLEMENTED"), Verdict.BAD_ADDRESS),
}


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
        verdict = _HTTP_VERDICTS.get(reply.status_code, Verdict.BAD_DATA)
        return Delivery(verdict, f"HTTP {reply.status_code}", _seconds_to_wait(reply.headers.get("retry-after", "")))

    def close(self) -> None:
        self._client.close()


def _seconds_to_wait(retry_after: str) -> float:
    """The header holds a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(retry_after)
        return max(0, date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() - time.time())
    return 0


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
            can_recover = code is grpc.StatusCode.RESOURCE_EXHAUSTED and retry is not None
            verdict = Verdict.LATER if can_recover else _GRPC_VERDICTS.get(code.name, Verdict.BAD_DATA)
            return Delivery(verdict, code.name, retry.retry_delay.ToMilliseconds() / 1000 if retry else 0)

    def close(self) -> None:
        self._channel.close()


def _retry_info(error: grpc.RpcError) -> RetryInfo | None:
    trailers = {trailer[0]: trailer[1] for trailer in error.trailing_metadata() or ()}  # type: ignore[index]
    with suppress(DecodeError):
        for detail in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
            if detail.Unpack(retry := RetryInfo()):
                return retry
    return None
