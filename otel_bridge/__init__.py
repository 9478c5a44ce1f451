"""Faithful, redacted evidence from the OpenTelemetry that an AI agent already emits.

Each name is imported when it is first used, so importing this loads no server or database library.
"""

from typing import TYPE_CHECKING

from otel_bridge.extras import on_first_use

if TYPE_CHECKING:
    from otel_bridge.evaluating.target_client import TargetClient, TargetError
    from otel_bridge.export.chat import chat_messages
    from otel_bridge.processors.inprocess.collector import EvidenceCollector
    from otel_bridge.processors.inprocess.whole_documents import BoundedEvidenceStore, build_target_evidence
    from otel_bridge.query.places import open_runs
    from otel_bridge.query.run_set import RunSet
    from otel_bridge.questions.run_evidence import Evidence, OpenQuestionError
    from otel_bridge.redaction import RedactionSettings
    from otel_bridge.target.protocol.context import InvocationContext
    from otel_bridge.target.server import TargetServer, create_target_server
    from otel_bridge.tokens import read_bearer_token

__all__ = [
    "BoundedEvidenceStore",
    "Evidence",
    "EvidenceCollector",
    "InvocationContext",
    "OpenQuestionError",
    "RedactionSettings",
    "RunSet",
    "TargetClient",
    "TargetError",
    "TargetServer",
    "build_target_evidence",
    "chat_messages",
    "create_target_server",
    "open_runs",
    "read_bearer_token",
]

_MODULES = {
    "BoundedEvidenceStore": "processors.inprocess.whole_documents",
    "Evidence": "questions.run_evidence",
    "EvidenceCollector": "processors.inprocess.collector",
    "InvocationContext": "target.protocol.context",
    "OpenQuestionError": "questions.run_evidence",
    "RedactionSettings": "redaction",
    "RunSet": "query.run_set",
    "TargetClient": "evaluating.target_client",
    "TargetError": "evaluating.target_client",
    "TargetServer": "target.server",
    "build_target_evidence": "processors.inprocess.whole_documents",
    "chat_messages": "export.chat",
    "create_target_server": "target.server",
    "open_runs": "query.places",
    "read_bearer_token": "tokens",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(__name__, _MODULES)
