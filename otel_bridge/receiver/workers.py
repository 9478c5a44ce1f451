"""Spreads ingest over processes. A large export is split by trace, so even one exporter's are read side by side."""

import multiprocessing
import signal
import threading
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from msgspec.structs import replace

from otel_bridge.config import Config
from otel_bridge.errors import StoreUnavailableError
from otel_bridge.otlp import Export, UndecodableError
from otel_bridge.otlp.splitting import split
from otel_bridge.receiver.ingest import SMALL_BYTES, Ingest, Outcome
from otel_bridge.store import Store
from otel_bridge.tuning import collect_garbage_rarely, reuse_freed_memory

_REMEMBERED_TRACES = 4096


class Workers:
    """Stands in for an `Ingest`. This process is the first worker."""

    def __init__(self, config: Config, own: Ingest, read_token: str) -> None:
        self.lanes, self.redactor = config.service.workers, own.redactor
        self.take_records, self.run_named_by, self.note_refusal = own.take_records, own.run_named_by, own.note_refusal
        self._own, self._dealer = own, Dealer(self.lanes)
        with ExitStack() as started:
            self._others: dict[int, _Worker] = {}
            for number in range(1, self.lanes):
                self._others[number] = worker = _Worker(config, read_token)
                started.callback(worker.close)
            self.close = started.pop_all().close

    def take(self, exports: Sequence[Export]) -> list[Outcome]:
        if len(exports) == 1 and len(exports[0].body) >= SMALL_BYTES:
            return [self._take_in_shares(exports[0])]
        # This process comes last, since it also receives.
        for worker in self._others.values():
            if worker.busy.acquire(blocking=False):
                worker.begin(exports)
                return worker.finish()
        return self._own.take(exports)

    def _take_in_shares(self, export: Export) -> Outcome:
        try:
            shares = split(export, self._dealer.deal)
        except UndecodableError:
            # The decoder knows what can be saved of it.
            shares = {0: export}
        own, begun = [shares.pop(0)] if 0 in shares else [], []
        for number, share in sorted(shares.items()):
            if (worker := self._others[number]).acquire():
                worker.begin([share])
                begun.append(worker)
            else:
                own.append(share)
        outcomes = self._own.take(own)
        for worker in begun:
            outcomes += worker.finish()
        return Outcome(
            accepted=sum(outcome.accepted for outcome in outcomes),
            rejected=sum(outcome.rejected for outcome in outcomes),
            reason=next((outcome.reason for outcome in outcomes if outcome.reason), ""),
            redacted=sum(outcome.redacted for outcome in outcomes),
            named_runs=frozenset().union(*(outcome.named_runs for outcome in outcomes)),
            fault=next((outcome.fault for outcome in outcomes if outcome.fault), None),
        )


class Dealer:
    """Gives each worker whole traces, and about as many records as the others. Thread-safe."""

    def __init__(self, workers: int) -> None:
        self._workers, self._lock = workers, threading.Lock()
        self._homes: dict[Hashable, int] = {}

    def deal(self, trace_ids: list[Hashable]) -> list[int]:
        """Each record's worker. A trace stays with the one that remembers its history, while that has room."""
        loads, fair_load = [0] * self._workers, len(trace_ids) / self._workers
        dealt: dict[Hashable, int] = {}
        largest_first = Counter(trace_ids).most_common()
        with self._lock:
            for trace_id, count in largest_first:
                home = self._homes.pop(trace_id, None)
                if home is not None and (not loads[home] or loads[home] + count / 2 <= fair_load):
                    dealt[trace_id] = home
                    loads[home] += count
            for trace_id, count in largest_first:
                if trace_id not in dealt:
                    dealt[trace_id] = idlest = min(reversed(range(self._workers)), key=loads.__getitem__)
                    loads[idlest] += count
            self._homes.update(dealt)
            if len(self._homes) > 2 * _REMEMBERED_TRACES:
                self._homes = dict(list(self._homes.items())[-_REMEMBERED_TRACES:])
        return [dealt[trace_id] for trace_id in trace_ids]


class _Worker:
    """A process that takes one list of exports at a time. Whoever holds `busy` calls `begin`, and then `finish`.

    An executor would hand the exports over on threads of its own, which wait for this process's own share to let go of
    the interpreter; so the shares would hardly overlap.
    """

    # After this long, a busy worker is taken to be held up, and is not waited for.
    _PATIENCE_SECONDS = 0.5

    def __init__(self, config: Config, read_token: str) -> None:
        self.busy, self._settings = threading.Lock(), (config, read_token)
        self._begun = 0
        self._start()

    def _start(self) -> None:
        # A fork would copy gRPC's threads and the store's connections.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._settings))
        self._process.start()
        theirs.close()

    def acquire(self) -> bool:
        return self.busy.acquire(timeout=self._PATIENCE_SECONDS)

    def begin(self, exports: Sequence[Export]) -> None:
        self._begun = len(exports)
        # A process that has died shows in `finish`.
        with suppress(OSError):
            self._pipe.send([replace(export, body=b"") for export in exports])
            for export in exports:
                self._pipe.send_bytes(export.body)

    def finish(self) -> list[Outcome]:
        try:
            outcomes: list[Outcome] = self._pipe.recv()
            return outcomes
        except (EOFError, OSError):
            self.close()
            # If it can't be started now, the next export finds it dead again.
            with suppress(OSError):
                self._start()
            return [Outcome(fault=StoreUnavailableError("a worker process died, and is being replaced"))] * self._begun
        finally:
            self.busy.release()

    def close(self) -> None:
        self._pipe.close()
        self._process.join()


def _work(pipe: Connection, config: Config, read_token: str) -> None:
    """Ends when the parent closes the pipe, or dies."""
    reuse_freed_memory()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with Store(config.exporters.evidence.store_location) as store, suppress(EOFError, OSError):
        ingest = Ingest(config, store, read_token)
        collect_garbage_rarely()
        while True:
            pipe.send(ingest.take([replace(export, body=pipe.recv_bytes()) for export in pipe.recv()]))
