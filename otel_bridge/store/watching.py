"""Tells whoever waits for a run that it has changed, in any process. However many wait, a commit costs one query."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from otel_bridge.errors import StoreError
from otel_bridge.store.database import Database

_VERSIONS = "SELECT run_id, version FROM runs JOIN scopes ON scopes.id = scope WHERE run_id IN (?*)"
# Commits that come faster than this are looked at together.
_PAUSE_SECONDS = 0.01
_RETRY_SECONDS = 0.2
# The next wait is likely to come soon, and would have to connect again.
_LINGER_SECONDS = 5

OnChange = Callable[[], object]


class Watcher:
    """Thread-safe. Its own thread runs only while somebody waits."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._watches: dict[str, list[OnChange]] = {}
        self._versions: dict[str, int] = {}
        self._thread: threading.Thread | None = None
        self._is_closed = False
        self._last_needed = 0.0

    @contextmanager
    def watching(self, run_id: str, on_change: OnChange) -> Iterator[None]:
        """`on_change` is called on another thread, perhaps for no change, and must not block."""
        with self._lock:
            self._watches.setdefault(run_id, []).append(on_change)
            if not self._thread:
                self._thread = threading.Thread(target=self._watch, name="otel-bridge-watch", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._last_needed = time.monotonic()
                self._watches[run_id].remove(on_change)
                if not self._watches[run_id]:
                    del self._watches[run_id]

    def _watch(self) -> None:
        while self._goes_on():
            with suppress(StoreError):
                for has_changed in self._database.changes():
                    if not self._goes_on():
                        return
                    if has_changed:
                        self._tell()
                        time.sleep(_PAUSE_SECONDS)
            time.sleep(_RETRY_SECONDS)

    def _goes_on(self) -> bool:
        with self._lock:
            is_needed = bool(self._watches) or time.monotonic() - self._last_needed < _LINGER_SECONDS
            if self._is_closed or not is_needed:
                self._thread = None
            return self._thread is not None

    def _tell(self) -> None:
        with self._lock:
            run_ids = list(self._watches)
        if not run_ids:
            return
        with self._database.read(snapshot=False) as connection:
            versions = dict(connection.rows(_VERSIONS, run_ids))
        with self._lock:
            for run_id in run_ids:
                if versions.get(run_id) != self._versions.get(run_id):
                    for on_change in self._watches.get(run_id, ()):
                        on_change()
        self._versions = versions

    def close(self) -> None:
        self._is_closed = True
        # SQLite folds its log into the store's file only when the last connection closes.
        if (thread := self._thread) and self._database.has_one_writer:
            thread.join(_RETRY_SECONDS)
