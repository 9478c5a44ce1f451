"""The `otlp` exporter: empties the outbox into a back end, at least once, and waits out its outages."""

import logging
import random
from collections.abc import Sequence

from otel_bridge.config.settings import OtlpExporter
from otel_bridge.forwarding.senders import TIMEOUT_SECONDS, Delivery, GrpcSender, HttpSender, Verdict
from otel_bridge.metrics import Metrics
from otel_bridge.store import Store
from otel_bridge.store.outbox import Parcel

_log = logging.getLogger(__name__)
# Under the 4 MiB that a gRPC server takes by default.
_REQUEST_BYTES = 3 << 20
_LEASE_MS = 3 * TIMEOUT_SECONDS * 1000
_POLL_SECONDS, _MAX_BACKOFF_SECONDS, _MAX_WAIT_SECONDS = 0.5, 30, 600


class Forwarder:
    def __init__(self, settings: OtlpExporter, store: Store, metrics: Metrics) -> None:
        self._sender = GrpcSender(settings) if settings.protocol == "grpc" else HttpSender(settings)
        self._outbox, self._metrics = store.outbox, metrics
        self._delay_ms = round(settings.delay.total_seconds() * 1000)
        self._backoff_seconds = _POLL_SECONDS
        metrics.outbox_parts.read = self._waiting

    def forward(self) -> float:
        """Sends one round, and returns the seconds until the next."""
        if not (parcels := self._outbox.lease(self._delay_ms, _LEASE_MS, _REQUEST_BYTES)):
            return _POLL_SECONDS
        answers = [
            self._send([parcel for parcel in parcels if parcel.signal == signal]) for signal in ("traces", "logs")
        ]
        if not (failures := [answer for answer in answers if answer]):
            self._backoff_seconds = _POLL_SECONDS
            return 0
        self._backoff_seconds = min(self._backoff_seconds * 2, _MAX_BACKOFF_SECONDS)
        pause = min(max(self._backoff_seconds * random.uniform(0.8, 1.2), failures[0].wait_seconds), _MAX_WAIT_SECONDS)
        self._outbox.postpone(parcels, round(pause * 1000))
        _log.warning("forwarding failed (%s); the data is kept", failures[0].detail)
        # A back end that takes one signal and not the other must still get that one.
        return pause if len(failures) == len({parcel.signal for parcel in parcels}) else 0

    def _send(self, parcels: Sequence[Parcel]) -> Delivery | None:
        """Returns the answer that leaves parcels in the outbox, if there is one."""
        if not parcels:
            return None
        # Protobuf requests, joined, are one request with all their records.
        answer = self._sender.send(parcels[0].signal, b"".join(parcel.body for parcel in parcels))
        if answer.verdict is Verdict.LATER:
            return answer
        if answer.verdict is Verdict.REFUSED and (half := len(parcels) // 2):
            return self._send(parcels[:half]) or self._send(parcels[half:])
        if answer.detail:
            _log.warning("the back end refused forwarded data for good (%s)", answer.detail)
        self._outbox.remove(parcels)
        self._metrics.forwarded.inc(len(parcels), answer.verdict.value)
        return None

    def _waiting(self) -> float:
        return self._outbox.count()

    def close(self) -> None:
        self._sender.close()
