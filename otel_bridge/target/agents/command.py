"""An agent that is a command: a process for each run, which reads the input and prints the answer."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from otel_bridge.config.target import CommandAgent
from otel_bridge.model_proxy.recorder import TakeRecords
from otel_bridge.model_proxy.upstreams import upstreams_of
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.target.agents.environment import Destination, RunContext, prepared_command, with_content
from otel_bridge.target.agents.interface import MAX_ANSWER_BYTES, TOO_LONG, Agent, AgentFailedError
from otel_bridge.target.agents.recorded_model import RecordedModel
from otel_bridge.target.protocol.invocation import Answer

if sys.platform == "win32":
    # Its pipes are the kind that the event loop can wait for.
    from asyncio.windows_utils import Popen
else:
    from subprocess import Popen

_MAX_STDERR_BYTES = 1 << 20
_GRACE_SECONDS = 2
# For what is still on its way through a process such as `tee`, once the command has ended.
_LAST_OUTPUT_SECONDS = 0.25
_POLL_SECONDS = 0.02


def describe_exit(status: int) -> str:
    """`status` is negative for a signal, as in `subprocess`."""
    if status < 0:
        return f"The command was ended by signal {-status} ({signal.strsignal(-status)})."
    return f"The command exited with status {status}."


def not_started(error: OSError) -> AgentFailedError:
    return AgentFailedError(f"The command could not be started: {error.strerror}.", has_started=False)


class Command(Agent):
    is_process = True

    def __init__(
        self, settings: CommandAgent, environment: Mapping[str, str], destination: Destination, take: TakeRecords
    ) -> None:
        """Raises ValueError if a provider's address can't be used."""
        self._settings, self._destination, self._take = settings, destination, take
        self._environment = with_content(environment) if settings.capture_content else environment
        is_recorded = settings.record_model or settings.upstreams
        self._upstreams = upstreams_of(environment, settings.upstreams) if is_recorded else []

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        model = RecordedModel(self._upstreams, self._take)
        command = prepared_command(self._settings.args, self._environment, run, self._destination, model.addresses)
        async with model.serving(run, observe, is_one_run=True):
            return await self._answer(text, *command)

    async def _answer(self, text: str, arguments: list[str], environment: dict[str, str]) -> Answer:
        try:
            # Not the event loop's subprocesses: uvloop gives them sockets, which can't be opened as /dev/stdin.
            process = Popen(
                arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._settings.cwd,
                env=environment,
                # A group of its own, so that whatever it starts can be ended with it.
                start_new_session=True,
            )
        except OSError as error:
            raise not_started(error) from None
        loop = asyncio.get_running_loop()
        output, errors = _Output(MAX_ANSWER_BYTES), _Output(_MAX_STDERR_BYTES)
        closed = [output.closed, errors.closed]
        # The wait lasts as long as the run, so it must not use up a thread of those that read the store.
        with ThreadPoolExecutor(1, "otel-bridge-command") as waiter, ExitStack() as pipes:
            exited: asyncio.Future[Any] = loop.run_in_executor(waiter, process.wait)
            try:
                pipes.callback((await loop.connect_read_pipe(lambda: output, process.stdout))[0].close)
                pipes.callback((await loop.connect_read_pipe(lambda: errors, process.stderr))[0].close)
                feed, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
                pipes.callback(_give_up_writing, feed)
                feed.write(text.encode())
                feed.close()
                await asyncio.wait([exited, output.overflowed], return_when=asyncio.FIRST_COMPLETED)
                await asyncio.wait(closed, timeout=_LAST_OUTPUT_SECONDS)
            finally:
                await _end(process, closed)
                await exited
        if output.overflowed.done():
            raise AgentFailedError(TOO_LONG)
        if process.returncode:
            raise AgentFailedError(describe_exit(process.returncode), f"{output.text}\n{errors.text}".strip())
        return Answer(output.text)


class _Output(asyncio.Protocol):
    """What a command prints to one pipe. What lies past the limit is dropped."""

    def __init__(self, max_bytes: int) -> None:
        self.closed: asyncio.Future[None] = asyncio.Future()
        self.overflowed: asyncio.Future[None] = asyncio.Future()
        self._max_bytes, self._received = max_bytes, bytearray()

    def data_received(self, data: bytes) -> None:
        if not self.overflowed.done():
            self._received += data
            if len(self._received) > self._max_bytes:
                self.overflowed.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    @property
    def text(self) -> str:
        text = self._received[: self._max_bytes].decode("utf-8-sig", "replace")
        # Half a token matches no redaction rule, so the broken line goes too.
        return text.rpartition("\n")[0] + "\n[truncated]" if self.overflowed.done() else text.strip()


def _give_up_writing(pipe: asyncio.WriteTransport) -> None:
    """The command need not read its input."""
    if pipe.get_write_buffer_size():
        pipe.abort()


async def _end(process: "subprocess.Popen[bytes]", closed: list["asyncio.Future[None]"]) -> None:
    """SIGINT comes first: on it a Python agent ends its spans and flushes them, which it does not on SIGTERM."""
    if sys.platform == "win32":
        process.kill()
        return

    def has_ended() -> bool:
        # A process that has left the group may hold the pipes open for ever.
        are_closed = all(pipe.done() for pipe in closed)
        return process.returncode is not None and (are_closed or not _signal_group(process, 0))

    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            _signal_group(process, number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while not has_ended() and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
    finally:
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: "subprocess.Popen[bytes]", number: int) -> bool:
    """Whether the group still has a member."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
        return True
    return False
