"""Runs one command in the foreground, with a receiver of its own."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

from otel_bridge.config import Config
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.server.shared_port import shared_port
from otel_bridge.store.waiting import AgentCall, WaitLimits
from otel_bridge.target.agents.command import describe_exit
from otel_bridge.target.agents.environment import Destination, with_telemetry
from otel_bridge.target.lifecycle import Recording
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


def launch(
    recording: Recording,
    owner: str,
    addresses: Addresses,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    wait_seconds: float,
) -> int:
    """Returns the exit status, as a shell gives it, once the run is sealed. Call it on the main thread.

    Raises ValueError if the run's id is used.
    """
    run, limits = recording.run, WaitLimits(wait_seconds, batch_seconds=wait_seconds / 2)

    async def supervise() -> int:
        assert addresses.otlp_http_url and addresses.otlp_grpc_url
        async with shared_port(addresses.otlp_http_url, addresses.otlp_grpc_url) as url:
            start_ns = time.time_ns()
            with _passing_signals() as receivers:
                # The command's open files are its own to inherit; Python's are closed on exec.
                process = subprocess.Popen(
                    arguments, env=with_telemetry(environment, run, Destination(url)), close_fds=False
                )
                receivers.append(process)
                status: int = await in_thread(process.wait)
                if status:
                    recording.observe.error(describe_exit(status))
                await recording.wait(limits, AgentCall(start_ns, time.time_ns(), None, has_exited=True))
        return status if status >= 0 else 128 - status

    if not recording.reserve(owner):
        raise ValueError(f"{run.run_id} was used before. Give another --run-id, or leave it out.")
    try:
        return asyncio.run(supervise())
    except OSError as error:
        recording.observe.error(f"The command could not be started: {error.strerror}.")
        raise
    finally:
        recording.seal()


@contextmanager
def _passing_signals() -> Iterator[list["subprocess.Popen[bytes]"]]:
    """Signals go to the processes in the list, and no longer end this one."""
    processes: list[subprocess.Popen[bytes]] = []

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
        yield processes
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
