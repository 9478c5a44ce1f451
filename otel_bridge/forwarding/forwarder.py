"""The `otlp` exporter: empties the outbox into a back end, at least once, and waits out its outages."""

import logging
import random
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from otel_bridge.config.settings import OtlpExporter
from otel_bridge.forwarding.senders import TIMEOUT_SECONDS, Delivery, GrpcSender, HttpSender, Verdict
from otel_bridge.metrics import Metrics
from otel_bridge.otlp import Signal
from otel_bridge.otlp.splitting import halves
from otel_bridge.store import Store
from otel_bridge.store.outbox import Outgoing, Queue

_log = logging.getLogger(__name__)
# Under the 4 MiB that a gRPC server takes by default.
_REQUEST_BYTES = 3 << 20
_LEASE_MS = 3 * TIMEOUT_SECONDS * 1000
_POLL_SECONDS, _MAX_BACKOFF_SECONDS, _MAX_WAIT_SECONDS = 0.5, 30, 600
# More than it takes to find one bad record. Past it, the back end refuses everything, and is not asked span by span.
_MAX_REFUSALS_IN_A_ROW = 32
# Measuring a large outbox reads every row, so it gets this share of the time at most.
_TRIMMING_SHARE = 0.02
_DROPPED = "The forwarded copy is dropped and will not be sent again; the evidence is kept."
_WARNINGS = {
    Verdict.LATER: "forwarding failed (%s); the data is kept, and will be sent again",
    Verdict.TAKEN: f"the back end took only part of a request (%s). {_DROPPED}",
    Verdict.BAD_DATA: f"the back end refused some records (%s). {_DROPPED}",
    Verdict.BAD_ADDRESS: f"the back end answered %s: check the endpoint and headers of exporters.otlp. {_DROPPED}",
}


@dataclass
class _Lane:
    queue: Queue
    backoff_seconds: float = _POLL_SECONDS
    paused_until: float = 0


class Forwarder:
    def __init__(self, settings: OtlpExporter, store: Store, metrics: Metrics) -> None:
        self._sender = GrpcSender(settings) if settings.protocol == "grpc" else HttpSender(settings)
        self._outbox, self._metrics = store.outbox, metrics
        self._delay_ms = round(settings.delay.total_seconds() * 1000)
        self._max_bytes = round(settings.max_outbox_mib * 2**20)
        self._lanes = deque(_Lane(Queue(signal, retries)) for retries in (True, False) for signal in get_args(Signal))
        self._refusals_in_a_row = 0
        self._trim_at = float("-inf")
        self._warned_at: dict[Verdict, float] = {}
        metrics.outbox_parts.read, metrics.outbox_bytes.read = self._outbox.count, self._outbox.size

    def forward(self) -> float:
        """Sends one batch, and returns the seconds until it wants to send the next."""
        self._keep_to_the_limit()
        for _ in range(len(self._lanes)):
            lane = self._lanes[0]
            self._lanes.rotate(-1)
            if time.monotonic() < lane.paused_until:
                continue
            if parts := self._outbox.lease(lane.queue, self._delay_ms, _LEASE_MS, _REQUEST_BYTES):
                self._drop_damaged([part for part in parts if not part.body])
                if sound := [part for part in parts if part.body]:
                    self._deliver(lane, sound)
                return 0
        return _POLL_SECONDS

    def close(self) -> None:
        self._sender.close()

    def _deliver(self, lane: _Lane, parts: Sequence[Outgoing]) -> None:
        signal = lane.queue.signal
        if len(parts) == 1:
            answer = self._send_what_is_taken(signal, parts[0].body)
        else:
            # Protobuf requests, joined, are one request with all their records.
            answer = self._send(signal, b"".join(part.body for part in parts))
        if answer.verdict is Verdict.LATER:
            self._outbox.retry_in_halves(parts, round(self._pause(lane, answer) * 1000))
            self._warn(answer)
            return
        lane.backoff_seconds = _POLL_SECONDS
        if answer.verdict is Verdict.BAD_DATA and len(parts) > 1:
            self._outbox.retry_in_halves(parts, 0)
            return
        if answer.detail:
            self._warn(answer)
        self._outbox.remove([part.id for part in parts])
        self._metrics.forwarded.inc(len(parts), "taken" if answer.verdict is Verdict.TAKEN else "refused")

    def _send_what_is_taken(self, signal: Signal, body: bytes) -> Delivery:
        """Halves a request that is refused as bad or too large, down to single records. Returns the worst answer."""
        answer = self._send(signal, body)
        if answer.verdict is not Verdict.BAD_DATA or self._refusals_in_a_row > _MAX_REFUSALS_IN_A_ROW:
            return answer
        if len(bodies := halves(signal, body)) == 1:
            return answer
        first = self._send_what_is_taken(signal, bodies[0])
        if first.verdict is Verdict.LATER:
            return first
        second = self._send_what_is_taken(signal, bodies[1])
        return first if second.verdict is Verdict.TAKEN and first.detail else second

    def _send(self, signal: Signal, body: bytes) -> Delivery:
        answer = self._sender.send(signal, body)
        self._refusals_in_a_row = self._refusals_in_a_row + 1 if answer.verdict is Verdict.BAD_DATA else 0
        return answer

    def _pause(self, lane: _Lane, answer: Delivery) -> float:
        """A failure pauses its own lane, and a back end that asks for a pause gets one from all. In seconds."""
        now, asked = time.monotonic(), min(answer.wait_seconds, _MAX_WAIT_SECONDS)
        for other in self._lanes:
            other.paused_until = max(other.paused_until, now + asked)
        lane.backoff_seconds = min(lane.backoff_seconds * 2, _MAX_BACKOFF_SECONDS)
        pause = max(lane.backoff_seconds * random.uniform(0.8, 1), asked)
        lane.paused_until = now + pause
        return pause

    def _keep_to_the_limit(self) -> None:
        if (began := time.monotonic()) < self._trim_at:
            return
        if dropped := self._outbox.trim(self._max_bytes):
            self._metrics.forwarded.inc(dropped, "dropped")
            _log.warning("the outbox is over exporters.otlp.max_outbox_mib; dropped its oldest %d part(s)", dropped)
        self._trim_at = began + min(max((time.monotonic() - began) / _TRIMMING_SHARE, _POLL_SECONDS), 30)

    def _drop_damaged(self, parts: Sequence[Outgoing]) -> None:
        if parts:
            self._metrics.forwarded.inc(self._outbox.remove([part.id for part in parts]), "dropped")
            _log.warning("dropped %d damaged part(s) from the outbox", len(parts))

    def _warn(self, answer: Delivery) -> None:
        """At most once a second for each verdict, so that a retry never hides a loss. The metrics count every part."""
        if (now := time.monotonic()) - self._warned_at.get(answer.verdict, float("-inf")) >= 1:
            self._warned_at[answer.verdict] = now
            _log.warning(_WARNINGS[answer.verdict], answer.detail)
