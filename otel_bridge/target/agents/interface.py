"""What the lifecycle needs of an agent, however it is reached."""

from collections.abc import Set
from typing import Protocol

from otel_bridge.processors.assembled_run import DEFAULT_SOURCE
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.redaction import Redactor
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.protocol.invocation import Answer

MAX_ANSWER_BYTES = 16 << 20
TOO_LONG = f"The agent's answer is over {MAX_ANSWER_BYTES >> 20} MiB."


class AgentFailedError(Exception):
    """The message holds no content, and may be logged. `output` is what the agent said, for the evidence alone.

    `raised` is the exception of an agent in this process.
    """

    def __init__(
        self, message: str, output: str = "", *, has_started: bool = True, raised: BaseException | None = None
    ) -> None:
        super().__init__(message)
        self.output, self.has_started, self.raised = output, has_started, raised


class Agent(Protocol):
    # Its evidence comes as telemetry. Otherwise it records all of it in `observe`.
    is_traced: bool = True
    # Nothing of it is left once `ask` ends.
    is_process: bool = False
    # The runs on which it is known to be at work still, though they were given up.
    unstopped: Set[str] = frozenset()

    def collector(self, run: RunContext, redactor: Redactor) -> EvidenceCollector:
        """Makes the `observe` of a run."""
        observe = EvidenceCollector(run_id=run.run_id, case_id=run.case_id, redaction=redactor)
        observe.telemetry_source = DEFAULT_SOURCE
        return observe

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        """Raises AgentFailedError. Cancelling it stops the agent, as far as that can be done."""
