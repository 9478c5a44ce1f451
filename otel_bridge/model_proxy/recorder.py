"""Stores ended exchanges in the background, so that no call waits for its recording, or fails with it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import TypeAlias

from otel_bridge.errors import StoreUnavailableError
from otel_bridge.model_proxy.call_spans import SpanMaker, as_gap
from otel_bridge.model_proxy.passed_call import PassedCall
from otel_bridge.model_proxy.placing import Placement
from otel_bridge.processors.model.records import Record
from otel_bridge.web.blocking import in_thread

# Redacts and stores records, given the keys that are to count as secrets in their runs.
TakeRecords: TypeAlias = Callable[[Sequence[Record], Sequence[str]], Awaitable[object]]

_log = logging.getLogger(__name__)
# An agent's next call often follows at once, and should not share the interpreter with the recording of its last.
_GATHER_SECONDS = 0.05
_RETRY_SECONDS, _LAST_TRIES_SECONDS = 0.5, 20
_MAX_WAITING_BYTES = 256 << 20


class CallRecorder:
    """Make it, and use it, on the event loop."""

    def __init__(self, take: TakeRecords, own: Placement | None) -> None:
        self._take, self._spans = take, SpanMaker(own)
        self._waiting: list[PassedCall] = []
        self._waiting_bytes = 0
        self._storing: asyncio.Task[None] | None = None
        self._give_up_at = float("inf")
        self._lost = 0

    def add(self, exchange: PassedCall) -> None:
        if self._waiting_bytes + exchange.size > _MAX_WAITING_BYTES:
            exchange.drop_bodies("was dropped, because the store fell behind")
        self._waiting.append(exchange)
        self._waiting_bytes += exchange.size
        if not self._storing or self._storing.done():
            self._storing = asyncio.create_task(self._store_waiting())

    async def close(self) -> int:
        """Stores what still waits. Returns how many calls could not be stored at all."""
        self._give_up_at = time.monotonic() + _LAST_TRIES_SECONDS
        if self._storing:
            await asyncio.shield(self._storing)
        return self._lost

    async def _store_waiting(self) -> None:
        while self._waiting:
            await asyncio.sleep(_GATHER_SECONDS)
            exchanges, self._waiting = self._waiting, []
            size = sum(exchange.size for exchange in exchanges)
            # One caller's key is no secret of another's run.
            for keys, group in groupby(exchanges, lambda exchange: sorted(exchange.keys)):
                await self._store(await in_thread(self._spans.spans_of, list(group)), keys)
            self._waiting_bytes -= size

    async def _store(self, spans: list[Record], keys: list[str]) -> None:
        if spans and not (await self._has_taken(spans, keys) or await self._has_taken(list(map(as_gap, spans)), keys)):
            self._lost += len(spans)

    async def _has_taken(self, spans: list[Record], keys: list[str]) -> bool:
        while True:
            try:
                await self._take(spans, keys)
                return True
            except Exception as error:
                if not isinstance(error, StoreUnavailableError) or time.monotonic() > self._give_up_at:
                    _log.error("could not store %d model call(s): %s", len(spans), type(error).__name__)
                    return False
            await asyncio.sleep(_RETRY_SECONDS)
