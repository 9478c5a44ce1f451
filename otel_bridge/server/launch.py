"""Runs one command in the foreground, with a receiver of its own."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

from otel_bridge.config import Config
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.server.shared_port import shared_port
from otel_bridge.target.agents.command import describe_exit
from otel_bridge.target.agents.environment import Destination, RunContext, with_telemetry
from otel_bridge.target.agents.interface import Agent, AgentFailedError
from otel_bridge.target.lifecycle import Lifecycle, RunFailedError
from otel_bridge.target.protocol.invocation import Answer
from otel_bridge.web.blocking import in_thread

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# The terminal sends these to its whole foreground group, and so to the command already.
_FROM_KEYS = ("SIGINT", "SIGQUIT")


def private(config: Config, *, keeps_database: bool = True) -> Config:
    """The same store and redaction, behind listeners on free loopback ports."""
    anywhere = {"endpoint": "127.0.0.1:0"}
    receiver = config.receivers.otlp
    protocols = type(receiver.protocols).model_validate({"grpc": anywhere, "http": anywhere})
    receiver = receiver.model_copy(update={"protocols": protocols, "ingest_token": None})
    evidence = config.exporters.evidence
    api = evidence.api.model_copy(update=anywhere | {"tls": None})
    evidence = evidence.model_copy(
        update={"api": api, "database_url": evidence.database_url if keeps_database else None}
    )
    return config.model_copy(
        update={
            "receivers": config.receivers.model_copy(update={"otlp": receiver}),
            "exporters": config.exporters.model_copy(update={"evidence": evidence}),
            "service": config.service.model_copy(update={"workers": 1}),
            "target": None,
        }
    )


class Foreground(Agent):
    """A command that keeps its own input, output and signals, and gives no answer."""

    is_process = True

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        self._arguments, self._environment = arguments, environment
        self.destination: Destination
        self.processes: list[subprocess.Popen[bytes]] = []

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        environment = with_telemetry(self._environment, run, self.destination)
        try:
            # The command's open files are its own to inherit; Python's are closed on exec.
            process = subprocess.Popen(self._arguments, env=environment, close_fds=False)
        except OSError as error:
            raise AgentFailedError(f"The command could not be started: {error.strerror}.", has_started=False) from None
        self.processes.append(process)
        if status := await in_thread(process.wait):
            raise AgentFailedError(describe_exit(status))
        return Answer("")


def launch(lifecycle: Lifecycle, agent: Foreground, run: RunContext, addresses: Addresses) -> int:
    """Returns the exit status, as a shell gives it, once the run is sealed. Call it on the main thread.

    Raises ValueError if the run's id is used, or the command can't be started.
    """
    if not (started := lifecycle.reserve(run)):
        raise ValueError(f"{run.run_id} was used before. Give another --run-id, or leave it out.")

    async def supervise() -> None:
        assert addresses.otlp_http_url and addresses.otlp_grpc_url
        async with shared_port(addresses.otlp_http_url, addresses.otlp_grpc_url) as url:
            agent.destination = Destination(url)
            with _passing_signals(agent.processes):
                await lifecycle.conduct(started)

    try:
        asyncio.run(supervise())
    except RunFailedError as error:
        if not agent.processes:
            raise ValueError(str(error)) from None
    status = agent.processes[0].returncode
    return status if status >= 0 else 128 - status


@contextmanager
def _passing_signals(processes: list["subprocess.Popen[bytes]"]) -> Iterator[None]:
    """Signals go to the processes in the list, and no longer end this one."""

    def pass_on(number: int, frame: FrameType | None) -> None:
        if not (signal.Signals(number).name in _FROM_KEYS and _is_in_foreground()):
            for process in processes:
                process.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so, and the command inherits that.
    before = {
        number: signal.signal(number, pass_on) for number in numbers if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    if os.name == "nt":
        return True
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
