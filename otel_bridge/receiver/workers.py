"""Spreads ingest over processes. A large export is split by trace, so even one exporter's are read side by side."""

import itertools
import multiprocessing
import signal
import threading
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from msgspec.structs import replace

from otel_bridge.config import Config
from otel_bridge.otlp import Export, UndecodableError
from otel_bridge.receiver.ingest import Ingest, Outcome, Share
from otel_bridge.store import Store, StoreUnavailableError
from otel_bridge.tuning import collect_garbage_rarely, reuse_freed_memory

# Below this, splitting an export costs more than it saves.
_SPLIT_BYTES = 64 << 10


class Workers:
    """This process is the first worker."""

    def __init__(self, config: Config, own: Ingest, read_token: str) -> None:
        self._own, self._count = own, config.service.workers
        self._others = {number: _Worker(config, read_token) for number in range(1, self._count)}
        self._turns = itertools.count()
        self.note_refusal = own.note_refusal

    def take(self, export: Export) -> Outcome:
        shares: dict[int, Share | None] = {number: Share(number, self._count) for number in range(self._count)}
        if len(export.body) < _SPLIT_BYTES:
            free = [0, *(number for number, worker in self._others.items() if not worker.busy.locked())]
            shares = {free[next(self._turns) % len(free)]: None}
        parts: list[Outcome] = []
        with ExitStack() as answers:
            for number in filter(None, shares):
                self._others[number].begin(export, shares[number])
                answers.callback(self._others[number].finish, parts)
            if 0 in shares:
                parts.append(self._own.take(export, shares[0]))
        return Outcome(
            sum(part.accepted for part in parts),
            sum(part.rejected for part in parts),
            next((part.reason for part in parts if part.reason), ""),
            sum(part.redacted for part in parts),
            set().union(*(part.named_runs for part in parts)),
        )

    def close(self) -> None:
        for worker in self._others.values():
            worker.close()


class _Worker:
    """A process that takes one export at a time.

    An executor would hand the export over on threads of its own, which wait for this process's own share to let go of
    the interpreter; so the shares would hardly overlap.
    """

    def __init__(self, config: Config, read_token: str) -> None:
        self.busy, self._settings = threading.Lock(), (config, read_token)
        self._start()

    def _start(self) -> None:
        # A fork would copy gRPC's threads and the store's connections.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._settings))
        self._process.start()
        theirs.close()

    def begin(self, export: Export, share: Share | None) -> None:
        self.busy.acquire()
        # A process that has died shows in `finish`.
        with suppress(OSError):
            self._pipe.send((replace(export, body=b""), share))
            self._pipe.send_bytes(export.body)

    def finish(self, outcomes: list[Outcome]) -> None:
        try:
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            self._start()
            raise StoreUnavailableError("a worker process died, and has been replaced") from None
        finally:
            self.busy.release()
        if isinstance(answer, Exception):
            raise answer
        outcomes.append(answer)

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
            while not pipe.poll(1):
                store.database.truncate_log()
            export, share = pipe.recv()
            export = replace(export, body=pipe.recv_bytes())
            try:
                answer: object = ingest.take(export, share)
            except (UndecodableError, StoreUnavailableError) as error:
                answer = error
            except Exception as error:
                answer = StoreUnavailableError(f"a worker failed with {type(error).__name__}")
            pipe.send(answer)
