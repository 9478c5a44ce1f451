"""Lets small exports that arrive together share one thread's wake-up and one commit, which are most of their cost.

An export waits only for as many others as were lately in hand at once, and only briefly. So a lone sender never waits.
"""

import asyncio
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from otel_bridge.otlp import Export
from otel_bridge.receiver.ingest import SMALL_BYTES, Outcome

_LINGER_SECONDS = 0.02
_MAX_GROUP = 64
_HELD_SECONDS = 0.5


class _Waiting(NamedTuple):
    export: Export
    answer: "asyncio.Future[Outcome]"


class Gathering:
    """Use it on one event loop."""

    def __init__(self, take: Callable[[Sequence[Export]], list[Outcome]], lanes: int, threads: Executor) -> None:
        """`take` blocks. `lanes` calls of it can run side by side."""
        self._take, self._lanes, self._threads = take, lanes, threads
        self._waiting: list[_Waiting] = []
        self._linger: asyncio.TimerHandle | None = None
        self._in_hand = 0
        self._senders = 1

    async def take(self, export: Export) -> Outcome:
        loop = asyncio.get_running_loop()
        if len(export.body) >= SMALL_BYTES:
            return (await loop.run_in_executor(self._threads, self._take, [export]))[0]
        self._waiting.append(waiting := _Waiting(export, loop.create_future()))
        self._in_hand += 1
        self._senders = max(self._senders, self._in_hand)
        if len(self._waiting) >= min(math.ceil(self._senders / self._lanes), _MAX_GROUP):
            self._flush()
        elif not self._linger:
            self._linger = loop.call_later(_LINGER_SECONDS, self._stop_expecting)
        try:
            return await waiting.answer
        finally:
            self._in_hand -= 1

    def _stop_expecting(self) -> None:
        self._senders = self._in_hand
        self._flush()

    def _flush(self) -> None:
        if self._linger:
            self._linger.cancel()
        group, self._waiting, self._linger = self._waiting, [], None
        self._submit(group)

    def _submit(self, group: list[_Waiting]) -> "asyncio.Future[list[Outcome]]":
        loop = asyncio.get_running_loop()
        taken = loop.run_in_executor(self._threads, self._take, [waiting.export for waiting in group])
        watch = loop.call_later(_HELD_SECONDS, self._break_up, group) if len(group) > 1 else None
        taken.add_done_callback(partial(_answer, group, watch))
        return taken

    def _break_up(self, group: list[_Waiting]) -> None:
        """One of them may be slow, or its run locked. Taking an export twice is harmless, so each also goes alone."""
        for waiting in group:
            # If it is still queued once its group is answered, it would only double the work of a busy bridge.
            waiting.answer.add_done_callback(partial(_cancel, self._submit([waiting])))


def _cancel(taken: "asyncio.Future[list[Outcome]]", answer: object) -> None:
    taken.cancel()


def _answer(group: list[_Waiting], watch: asyncio.TimerHandle | None, taken: "asyncio.Future[list[Outcome]]") -> None:
    if watch:
        watch.cancel()
    for place, (_, answer) in enumerate(group):
        if answer.done():
            continue
        if error := taken.exception():
            answer.set_exception(error)
        else:
            answer.set_result(taken.result()[place])
