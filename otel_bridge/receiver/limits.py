"""The bounds on one export's size and time, and on the memory that all unfinished exports take together."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from otel_bridge.config.settings import OtlpReceiver
from otel_bridge.receiver.refusals import Reason, RefusedError

T = TypeVar("T")


class ExportLimits:
    def __init__(self, settings: OtlpReceiver) -> None:
        self.max_bytes = settings.max_request_mib << 20
        self.max_records = settings.max_request_records
        self.max_queued_bytes = max(settings.max_queued_mib << 20, self.max_bytes)
        self.queued_bytes = 0
        self._read_seconds = settings.read_timeout.total_seconds()

    def too_large(self) -> RefusedError:
        return RefusedError(Reason.TOO_LARGE, f"the export is over {self.max_bytes >> 20} MiB; send smaller batches")

    async def in_time(self, reading: Awaitable[T]) -> T:
        """Raises RefusedError. Before Python 3.12, `asyncio.wait_for` would start a task for every export."""
        task, is_late = asyncio.current_task(), False

        def give_up() -> None:
            nonlocal is_late
            is_late = task is not None and task.cancel()

        timer = asyncio.get_running_loop().call_later(self._read_seconds, give_up)
        try:
            return await reading
        except asyncio.CancelledError:
            if not is_late:
                raise
            raise RefusedError(Reason.TOO_SLOW, f"the export did not arrive within {self._read_seconds:g} s") from None
        finally:
            timer.cancel()


class MemoryShare:
    """One export's share of the memory for work in hand, until its `with` block ends."""

    def __init__(self, limits: ExportLimits) -> None:
        self._limits, self._size = limits, 0

    def __enter__(self) -> "MemoryShare":
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def grow(self, size: int) -> None:
        """Raises RefusedError."""
        limits = self._limits
        if self._size + size > limits.max_bytes:
            raise limits.too_large()
        # Small exports have room of their own, so that a few large and slow ones can't shut them out.
        is_small = self._size + size <= limits.max_bytes // 16
        if limits.queued_bytes + size > limits.max_queued_bytes * (1.5 if is_small else 1):
            raise RefusedError(Reason.UNAVAILABLE, "the bridge is busy")
        self._size += size
        limits.queued_bytes += size

    def release(self) -> None:
        self._limits.queued_bytes -= self._size
        self._size = 0
