"""What the gateway needs of an agent, however it is reached."""

from collections.abc import Sequence
from typing import Protocol

from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, DEFAULT_SOURCE
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.protocol.invocation import Answer

MAX_ANSWER_BYTES = 16 << 20
TOO_LONG = f"The agent's answer is over {MAX_ANSWER_BYTES >> 20} MiB."


class AgentFailedError(Exception):
    """The message holds no content, and may be logged. `output` is what the agent said, for the evidence alone."""

    def __init__(self, message: str, output: str = "", *, has_started: bool = True) -> None:
        super().__init__(message)
        self.output, self.has_started = output, has_started


class Agent(Protocol):
    # Its evidence comes as telemetry. Otherwise it records all of it in `observe`.
    is_traced: bool = True
    # Nothing of it is left once `ask` ends.
    is_process: bool = False
    channels: Sequence[str] = DEFAULT_CHANNELS
    source: str = DEFAULT_SOURCE

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        """Raises AgentError. Cancelling it stops the agent, as far as that can be done."""
