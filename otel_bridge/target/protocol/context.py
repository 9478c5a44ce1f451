"""What a Python agent is given for one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from otel_bridge.processors.inprocess.collector import EvidenceCollector


@dataclass(frozen=True)
class InvocationContext:
    run_id: str
    case_id: str
    text: str = field(repr=False)
    metadata: Mapping[str, Any] = field(repr=False)
    # None at L1.
    observe: EvidenceCollector | None
    # `metadata["session_id"]` as text: the conversation of which this run is one turn.
    session_id: str | None = field(default=None, repr=False)
