"""An agent that is a command: a process for each run, which reads the input and prints the answer."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import IO

from otel_bridge.config.target import CommandAgent
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.target.agents.environment import Destination, RunContext, with_content, with_telemetry
from otel_bridge.target.agents.interface import MAX_ANSWER_BYTES, TOO_LONG, Agent, AgentFailedError
from otel_bridge.target.protocol.invocation import Answer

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
        try:
            # Not the event loop's subprocesses: uvloop gives them sockets, which can't be opened as /dev/stdin.
            process = subprocess.Popen(
                self._settings.args,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._settings.cwd,
                env=with_telemetry(self._environment, run, self._destination),
                # A group of its own, so that whatever it starts can be ended with it.
                start_new_session=True,
            )
        except OSError as error:
            raise AgentFailedError(f"The command could not be started: {error.strerror}.", has_started=False) from None
        assert process.stdin and process.stdout and process.stderr
        output, errors = _Stream(process.stdout, MAX_ANSWER_BYTES), _Stream(process.stderr, _MAX_STDERR_BYTES)
        _in_own_thread(partial(_feed, process.stdin, text.encode()))
        exited, printed = _in_own_thread(process.wait), _in_own_thread(output.read)
        everything = [exited, printed, _in_own_thread(partial(errors.read, drains=True))]
        try:
            await asyncio.wait([exited, printed], return_when=asyncio.FIRST_COMPLETED)
            if not output.is_cut:
                await asyncio.wait([exited])
                # A process that it left behind may hold the pipes open.
                await asyncio.wait(everything, timeout=_GRACE_SECONDS)
        finally:
            await _end(process, everything)
        if output.is_cut:
            raise AgentFailedError(TOO_LONG)
        if process.returncode:
            raise AgentFailedError(describe_exit(process.returncode), f"{output.text}\n{errors.text}".strip())
        return Answer(output.text)


class _Stream:
    def __init__(self, pipe: IO[bytes], max_bytes: int) -> None:
        self.is_cut = False
        self._pipe, self._max_bytes, self._received = pipe, max_bytes, bytearray()

    def read(self, *, drains: bool = False) -> None:
        """Up to the pipe's end or the limit. With `drains`, what lies past the limit is read and dropped."""
        with self._pipe:
            while (drains or not self.is_cut) and (piece := os.read(self._pipe.fileno(), 1 << 16)):
                self.is_cut |= len(self._received) + len(piece) > self._max_bytes
                if not self.is_cut:
                    self._received += piece

    @property
    def text(self) -> str:
        text = bytes(self._received).decode("utf-8-sig", "replace")
        # Half a token matches no redaction rule, so the broken line goes too.
        return text.rpartition("\n")[0] + "\n[truncated]" if self.is_cut else text.strip()


def _feed(pipe: IO[bytes], data: bytes) -> None:
    # The command need not read it.
    with suppress(OSError), pipe:
        pipe.write(data)


def _in_own_thread(function: Callable[[], object]) -> "asyncio.Future[None]":
    """It may block for as long as the run lasts, which must not use up the threads that read the store."""
    done: Future[None] = Future()

    def work() -> None:
        try:
            function()
        finally:
            done.set_result(None)

    threading.Thread(target=work, name="otel-bridge-command", daemon=True).start()
    return asyncio.wrap_future(done)


async def _end(process: "subprocess.Popen[bytes]", everything: list["asyncio.Future[None]"]) -> None:
    """SIGINT comes first: on it a Python agent ends its spans and flushes them, which it does not on SIGTERM."""
    if sys.platform == "win32":
        process.kill()
        return
    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            _signal_group(process, number)
            await asyncio.wait(everything, timeout=_GRACE_SECONDS)
    finally:
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: "subprocess.Popen[bytes]", number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
