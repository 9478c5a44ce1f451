"""An agent that is a command: a process for each run, which reads the input and prints the answer."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from otel_bridge.config.target import CommandAgent
from otel_bridge.gateway.agent import MAX_ANSWER_BYTES, TOO_LONG, Agent, AgentError
from otel_bridge.gateway.environment import Destination, RunContext, with_content, with_telemetry
from otel_bridge.processors.collector import EvidenceCollector
from otel_bridge.target.invocation import Answer

_STDOUT, _STDERR = 1, 2
_MAX_STDERR_BYTES = 1 << 20
_GRACE_SECONDS = 2


def describe_exit(status: int) -> str:
    """`status` is negative for a signal, as in `subprocess`."""
    if status < 0:
        return f"The command was ended by signal {-status} ({signal.strsignal(-status)})."
    return f"The command exited with status {status}."


class Command(Agent):
    is_process = True

    def __init__(self, settings: CommandAgent, environment: Mapping[str, str], destination: Destination) -> None:
        self._settings, self._destination = settings, destination
        self._environment = with_content(environment) if settings.capture_content else environment

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        settings = self._settings
        try:
            process, output = await asyncio.get_running_loop().subprocess_exec(
                _Output,
                *settings.args,
                cwd=settings.cwd,
                env=with_telemetry(self._environment, run, self._destination),
                # A group of its own, so that whatever it starts can be ended with it.
                start_new_session=True,
            )
        except OSError as error:
            raise AgentError(f"The command could not be started: {error.strerror}.", has_started=False) from None
        try:
            stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
            stdin.write(text.encode())
            stdin.write_eof()
            await asyncio.wait([output.exited, output.overflowed], return_when=asyncio.FIRST_COMPLETED)
            # A process that it left behind may hold the pipes open.
            await asyncio.wait([output.closed], timeout=_GRACE_SECONDS)
        finally:
            await _end(process, output)
        if output.overflowed.done():
            raise AgentError(TOO_LONG)
        if status := process.get_returncode():
            raise AgentError(describe_exit(status), f"{output.text(_STDOUT)}\n{output.text(_STDERR)}".strip())
        return Answer(output.text(_STDOUT))


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        new = asyncio.get_running_loop().create_future
        self.exited: asyncio.Future[None] = new()
        self.closed: asyncio.Future[None] = new()
        self.overflowed: asyncio.Future[None] = new()
        self._received = {_STDOUT: bytearray(), _STDERR: bytearray()}
        self._is_stderr_cut = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        received = self._received[fd]
        if len(received) <= (MAX_ANSWER_BYTES if fd == _STDOUT else _MAX_STDERR_BYTES):
            received += data
        elif fd == _STDERR:
            self._is_stderr_cut = True
        if len(received) > MAX_ANSWER_BYTES and not self.overflowed.done():
            self.overflowed.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def text(self, fd: int) -> str:
        text = self._received[fd].decode("utf-8-sig", "replace")
        # Half a token matches no redaction rule, so the broken line goes too.
        return text.rpartition("\n")[0] + "\n[truncated]" if fd == _STDERR and self._is_stderr_cut else text.strip()


async def _end(process: asyncio.SubprocessTransport, output: _Output) -> None:
    """SIGINT comes first: on it a Python agent ends its spans and flushes them, which it does not on SIGTERM."""
    try:
        if os.name == "posix":
            for number in (signal.SIGINT, signal.SIGTERM):
                _signal_group(process, number)
                await asyncio.wait([output.closed], timeout=_GRACE_SECONDS)
    finally:
        if os.name == "posix":
            _signal_group(process, signal.SIGKILL)
        process.close()


def _signal_group(process: asyncio.SubprocessTransport, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.get_pid(), number)
