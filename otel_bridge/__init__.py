"""Faithful, redacted evidence from the OpenTelemetry that an AI agent already emits.

Each name is imported when it is first used, so importing this loads no server or database library.
"""

from typing import TYPE_CHECKING

from otel_bridge.extras import on_first_use

if TYPE_CHECKING:
    from otel_bridge.processors.inprocess.collector import EvidenceCollector
    from otel_bridge.processors.inprocess.documents import BoundedEvidenceStore, build_target_evidence
    from otel_bridge.redaction import RedactionSettings
    from otel_bridge.target.protocol.context import InvocationContext
    from otel_bridge.target.server import TargetServer, create_target_server
    from otel_bridge.tokens import read_bearer_token

__all__ = [
    "BoundedEvidenceStore",
    "EvidenceCollector",
    "InvocationContext",
    "RedactionSettings",
    "TargetServer",
    "build_target_evidence",
    "create_target_server",
    "read_bearer_token",
]

_MODULES = {
    "BoundedEvidenceStore": "processors.inprocess.documents",
    "EvidenceCollector": "processors.inprocess.collector",
    "InvocationContext": "target.protocol.context",
    "RedactionSettings": "redaction",
    "TargetServer": "target.server",
    "build_target_evidence": "processors.inprocess.documents",
    "create_target_server": "target.server",
    "read_bearer_token": "tokens",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(__name__, _MODULES)
