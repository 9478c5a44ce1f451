"""The bridge's own figures, for Prometheus. Labels hold codes, never content."""

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest


class Metrics:
    CONTENT_TYPE = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"otel_bridge_{name}", meaning, labels, registry=registry)

        self._accepted = counter("accepted_records", "Spans and logs that were acknowledged.", "signal")
        self._rejected = counter("refused_records", "Spans and logs refused within an accepted export.", "signal")
        self._redacted = counter("redacted_items", "Messages, calls and results in which a secret was masked.")
        self.refused_exports = counter("refused_exports", "Exports refused whole.", "reason")
        self.forwarded = counter("forwarded_parts", "Parts of exports passed on, by outcome.", "outcome")
        self.expired = counter("expired_runs", "Runs deleted by retention.")
        self.queued_bytes = Gauge("otel_bridge_queued_bytes", "Exports received and not yet stored.", registry=registry)
        self.outbox = Gauge(
            "otel_bridge_queued_parts", "Parts of exports that wait to be passed on.", registry=registry
        )

    def taken(self, signal: str, accepted: int, rejected: int, redacted: int) -> None:
        self._accepted.labels(signal).inc(accepted)
        if rejected:
            self._rejected.labels(signal).inc(rejected)
        if redacted:
            self._redacted.inc(redacted)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
