"""Spreads ingest over processes. A large export is split by trace, so even one exporter's are read side by side."""

import itertools
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial

from otel_bridge.config import Config
from otel_bridge.otlp import Export
from otel_bridge.receiver.ingest import Ingest, Outcome, Share
from otel_bridge.store import Store, StoreUnavailableError
from otel_bridge.tuning import collect_garbage_rarely

# Below this, splitting an export costs more than it saves.
_SPLIT_BYTES = 64 << 10


class Workers:
    """This process is the first worker."""

    def __init__(self, config: Config, own: Ingest, read_token: str) -> None:
        self._own, self._count = own, config.service.workers
        # A fork would copy gRPC's threads and the store's connections.
        context = multiprocessing.get_context("spawn")
        self._new_pool = partial(ProcessPoolExecutor, 1, context, _start, (config, read_token))
        self._pools = {number: self._new_pool() for number in range(1, self._count)}
        self._turns, self._replacing = itertools.count(), threading.Lock()
        self.note_refusal = own.note_refusal
        for pool in self._pools.values():
            pool.submit(int)  # Starts its process.

    def take(self, export: Export) -> Outcome:
        shares: dict[int, Share | None] = {number: Share(number, self._count) for number in range(self._count)}
        if len(export.body) < _SPLIT_BYTES:
            shares = {next(self._turns) % self._count: None}
        try:
            futures = [self._submit(number, export, share) for number, share in shares.items() if number]
            parts = [self._own.take(export, shares[0])] if 0 in shares else []
            parts += [future.result() for future in futures]
        except BrokenProcessPool:
            raise StoreUnavailableError("a worker process died, and is being replaced") from None
        return Outcome(
            sum(part.accepted for part in parts),
            sum(part.rejected for part in parts),
            next((part.reason for part in parts if part.reason), ""),
            sum(part.redacted for part in parts),
            set().union(*(part.named_runs for part in parts)),
        )

    def _submit(self, number: int, export: Export, share: Share | None) -> Future[Outcome]:
        with self._replacing:
            try:
                return self._pools[number].submit(_take, export, share)
            except BrokenProcessPool:
                self._pools[number] = self._new_pool()
                return self._pools[number].submit(_take, export, share)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown()


_ingest: Ingest


def _start(config: Config, read_token: str) -> None:
    global _ingest
    # The parent drains first, and then ends its workers.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    store = Store(config.exporters.evidence.store_location)
    _ingest = Ingest(config, store, read_token)
    threading.Thread(target=_follow_parent, args=(store,), daemon=True).start()
    collect_garbage_rarely()


def _follow_parent(store: Store) -> None:
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        parent.join(1)
        store.database.scrub_log()
    os._exit(1)


def _take(export: Export, share: Share | None) -> Outcome:
    return _ingest.take(export, share)
