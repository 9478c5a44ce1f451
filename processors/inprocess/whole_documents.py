"""Whole documents in memory: making one from a list of events, and keeping the latest few."""

import copy
import threading
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from otel_bridge.processors.inprocess.collector import EvidenceCollector, checked_count, checked_moment
from otel_bridge.processors.model.jsontext import Json


def build_target_evidence(
    *, events: Iterable[Mapping[str, Any]], finished_at: datetime | str, **options: Any
) -> dict[str, Json]:
    """Each event has `type` and `data`, and perhaps `source` and `occurred_at`. `options` are EvidenceCollector's."""
    end = checked_moment(finished_at)
    collector = EvidenceCollector(**{"clock": lambda: end, **options})
    for event in events:
        collector.event(**{key: value for key, value in event.items() if key not in ("event_id", "sequence")})
    return collector.finalize(finished_at=end)


class BoundedEvidenceStore:
    """Copies of the latest `max_runs` documents. Thread-safe."""

    def __init__(self, max_runs: int = 100) -> None:
        self.max_runs = checked_count("max_runs", max_runs)
        self._documents: dict[str, dict[str, Json]] = {}
        self._lock = threading.Lock()

    def put(self, run_id: str, evidence: Mapping[str, Json]) -> None:
        if (evidence.get("schema_version"), evidence.get("run_id")) != ("target-evidence-v1", run_id):
            raise ValueError("evidence must be the target-evidence-v1 document of that run")
        document = copy.deepcopy(dict(evidence))
        with self._lock:
            self._documents.pop(run_id, None)
            self._documents[run_id] = document
            if len(self._documents) > self.max_runs:
                del self._documents[next(iter(self._documents))]

    def get(self, run_id: str) -> dict[str, Json] | None:
        with self._lock:
            document = self._documents.get(run_id)
        return copy.deepcopy(document)
