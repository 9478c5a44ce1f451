"""What a running bridge does in the background. Each job has a thread, so that none waits for another."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from otel_bridge.config import Config
from otel_bridge.config.settings import Retention
from otel_bridge.forwarding.file_exporter import export_documents
from otel_bridge.metrics import Metrics
from otel_bridge.private_files import make_private_folder
from otel_bridge.store import Store, StoreError

_log = logging.getLogger(__name__)

# Does some work, and returns the seconds until it wants to be called again.
Job = Callable[[], float]
_RETRY_SECONDS = 2
# Below this share of a core, the bridge has time to spare.
_IDLE_LOAD = 0.1


class BackgroundJobs:
    def __init__(self, jobs: dict[str, Job], at_exit: list[Callable[[], object]]) -> None:
        self._stopping, self._at_exit = threading.Event(), at_exit
        self._threads = [threading.Thread(target=self._repeat, args=item, name=item[0]) for item in jobs.items()]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()
        for last in self._at_exit:
            _attempt("stopping", last)

    def _repeat(self, name: str, job: Job) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            pause = result if isinstance(result := _attempt(name, job), float | int) else _RETRY_SECONDS


def _attempt(name: str, work: Callable[[], object]) -> object:
    try:
        return work()
    except (StoreError, OSError) as error:
        _log.warning("%s: %s", name, error)
    except Exception as error:
        _log.error("%s failed: %s", name, type(error).__name__)
    return None


def jobs_of(config: Config, store: Store, metrics: Metrics) -> BackgroundJobs:
    exporters = config.exporters
    jobs: dict[str, Job] = {"tidying": _Tidying(store)}
    at_exit: list[Callable[[], object]] = []
    if (retention := exporters.evidence.retention) != Retention():
        jobs["retention"] = partial(_retain, retention, store, metrics)
    if exporters.file:
        make_private_folder(exporters.file.directory)
        jobs["file exporter"] = partial(export_documents, store, exporters.file.directory)
        # It is a sweep that marks a file as holding a secret, so those that are still to come go first.
        at_exit += [store.settle, jobs["file exporter"]]
    if exporters.otlp:
        from otel_bridge.forwarding.forwarder import Forwarder

        jobs["forwarding"] = (forwarder := Forwarder(exporters.otlp, store, metrics)).forward
        at_exit.append(forwarder.close)
    return BackgroundJobs(jobs, at_exit)


def _retain(retention: Retention, store: Store, metrics: Metrics) -> float:
    seconds = retention.max_age.total_seconds() if retention.max_age else None
    if deleted := store.retain(seconds, round(retention.max_size_mib * 2**20) if retention.max_size_mib else None):
        metrics.expired.inc(deleted)
        _log.info("retention deleted %d run(s)", deleted)
    return min(30, seconds / 2) if seconds else 30


class _Tidying:
    """Takes up a dead process's sweeps; and while nothing else is going on, keeps the list of runs ready."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._clock, self._cpu = time.monotonic(), time.process_time()

    def __call__(self) -> float:
        self._store.resume_sweeps()
        clock, cpu = time.monotonic(), time.process_time() - time.thread_time()
        is_idle = cpu - self._cpu < _IDLE_LOAD * (clock - self._clock)
        self._clock, self._cpu = clock, cpu
        return 0.01 if is_idle and self._store.refresh_summaries(100, quiet_seconds=2) else 1
