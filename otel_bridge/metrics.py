"""The bridge's own figures, for Prometheus. Labels hold codes, never content.

They are plain numbers until somebody asks for them, so that counting is cheap and loads no library.
"""

import threading
from collections.abc import Callable, Iterator
from typing import Any


class Tally:
    """A count that only grows: one in all, or one for each value of its label. Thread-safe."""

    def __init__(self, name: str, meaning: str, label: str = "") -> None:
        self.name, self.meaning, self.label = name, meaning, label
        self.counts: dict[str, int] = {} if label else {"": 0}
        self._lock = threading.Lock()

    def inc(self, amount: int = 1, label: str = "") -> None:
        with self._lock:
            self.counts[label] = self.counts.get(label, 0) + amount


class Level:
    """A figure that is read when it is asked for."""

    def __init__(self, name: str, meaning: str) -> None:
        self.name, self.meaning = name, meaning
        self.read: Callable[[], float] = lambda: 0


class Metrics:
    CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

    def __init__(self) -> None:
        self.accepted = Tally("accepted_records", "Spans and logs that were acknowledged.", "signal")
        self.rejected = Tally("refused_records", "Spans and logs refused within an accepted export.", "signal")
        self.redacted = Tally("redacted_items", "Messages, calls and results in which a secret was masked.")
        self.refused_exports = Tally("refused_exports", "Exports refused whole.", "reason")
        self.forwarded = Tally("forwarded_parts", "Parts of exports that left the outbox, by outcome.", "outcome")
        self.expired = Tally("expired_runs", "Runs deleted by retention.")
        self.queued_bytes = Level("queued_bytes", "Exports received and not yet stored.")
        self.outbox_parts = Level("queued_parts", "Parts of exports that wait to be passed on.")
        self.outbox_bytes = Level("outbox_bytes", "The compressed size of the parts that wait to be passed on.")

    def collect(self) -> Iterator[Any]:
        """The interface of a prometheus_client collector."""
        from prometheus_client import ProcessCollector
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        yield from ProcessCollector(registry=None).collect()
        for figure in vars(self).values():
            name = f"otel_bridge_{figure.name}"
            if isinstance(figure, Level):
                yield GaugeMetricFamily(name, figure.meaning, figure.read())
                continue
            family = CounterMetricFamily(name, figure.meaning, labels=[figure.label] if figure.label else [])
            for label, count in figure.counts.copy().items():
                family.add_metric([label] if figure.label else [], count)
            yield family

    def exposition(self) -> bytes:
        from prometheus_client import CollectorRegistry, generate_latest

        (registry := CollectorRegistry()).register(self)
        return generate_latest(registry)
