"""Codex, whose client records each of its events."""

from collections.abc import Mapping

from otel_bridge.adapters.codex import CodexError, run_codex
from otel_bridge.config.codex_section import CodexSettings
from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.redaction import Redactor
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.agents.interface import Agent, AgentFailedError
from otel_bridge.target.protocol.invocation import Answer


class Codex(Agent):
    is_traced = False
    is_process = True

    def __init__(self, settings: CodexSettings, environment: Mapping[str, str]) -> None:
        self._settings, self._environment = settings, environment

    def collector(self, run: RunContext, redactor: Redactor) -> EvidenceCollector:
        channels = (*DEFAULT_CHANNELS, "files")
        observe = EvidenceCollector(
            run_id=run.run_id, case_id=run.case_id, observed_channels=channels, redaction=redactor
        )
        observe.telemetry_source = "codex"
        return observe

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        try:
            return Answer(await run_codex(self._settings, text, observe, self._environment))
        except CodexError as error:
            raise AgentFailedError(str(error)) from None
