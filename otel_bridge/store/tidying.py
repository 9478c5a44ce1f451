"""Finishes what writes leave for later: sweeps, purges, and wiping old rows from the database's log."""

import logging
import threading
import time

from otel_bridge.errors import StoreError
from otel_bridge.store.database import Database
from otel_bridge.store.deleting import purge
from otel_bridge.store.learned import Learned
from otel_bridge.store.sweeping import Sweeps

_log = logging.getLogger(__name__)
# After a round it rests, so that secrets which keep coming are sought together, with a small share of a core.
_REST_PER_WORK, _SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 20, 0.25, 5
_CLOSING_SECONDS, _CLOSING_PAUSE_SECONDS = 2, 0.05


class Tidier:
    """Thread-safe. Its own thread runs only while there is something to do."""

    def __init__(self, database: Database, learned: Learned) -> None:
        self._database, self._sweeps = database, Sweeps(database, learned, self.note_old_rows)
        self._working, self._waking, self._closing = threading.Lock(), threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._is_wanted = self._has_old_rows = False

    def note_old_rows(self) -> None:
        """Call it after committing the change or removal of something that must not stay on disk."""
        self._has_old_rows = True

    def wake(self) -> None:
        with self._waking:
            self._is_wanted = True
            if not self._thread and not self._closing.is_set():
                self._thread = threading.Thread(target=self._keep_tidy, name="otel-bridge-store", daemon=True)
                self._thread.start()

    def wake_if_needed(self) -> None:
        """For what a process left when it died."""
        with self._database.read(snapshot=False) as connection:
            if connection.value("SELECT EXISTS (SELECT 1 FROM sweeps) OR EXISTS (SELECT 1 FROM purges)"):
                self.wake()

    def settle(self) -> bool:
        """Does all that is left, now. False if a reader keeps old rows in the log."""
        with self._working:
            while self._sweeps.carry_out():
                pass
            self._purge()
            return self._wipe()

    def wipe(self) -> None:
        """Wipes old rows now, or as soon as readers and the disk allow."""
        self.note_old_rows()
        try:
            if self._wipe():
                return
        except StoreError as error:
            _log.warning("could not empty the store's log yet: %s", error)
        self.wake()

    def _purge(self) -> None:
        with self._database.read(snapshot=False) as connection:
            traces = connection.column("SELECT trace FROM purges")
        for trace in traces:
            with self._database.write() as connection:
                has_purged = purge(connection, trace)
            if has_purged:
                self.note_old_rows()

    def _wipe(self) -> bool:
        is_wiped, self._has_old_rows = not self._has_old_rows, False
        try:
            is_wiped = is_wiped or self._database.forget_old_rows()
        finally:
            if not is_wiped:
                self._has_old_rows = True
        return is_wiped

    def _keep_tidy(self) -> None:
        while True:
            with self._waking:
                if not self._is_wanted or self._closing.is_set():
                    self._thread = None
                    return
                self._is_wanted = False
            self._closing.wait(self._round())

    def _round(self) -> float:
        """Returns the seconds to rest."""
        began = time.thread_time()
        try:
            with self._working:
                # What comes meanwhile waits for the next round.
                had_sweeps = self._sweeps.carry_out()
                self._purge()
                if not self._wipe() or had_sweeps:
                    self._is_wanted = True
        except Exception as error:
            # Any other error's message might hold content.
            _log.warning("a sweep must wait: %s", error if isinstance(error, StoreError) else type(error).__name__)
            self._is_wanted = True
            return _LONGEST_REST_SECONDS
        rest = _REST_PER_WORK * (time.thread_time() - began)
        return min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)

    def close(self) -> None:
        """Finishes first. What fails now is still in the store, for whoever opens it next."""
        self._closing.set()
        if thread := self._thread:
            thread.join()
        deadline = time.monotonic() + _CLOSING_SECONDS
        try:
            while (self._is_wanted or self._has_old_rows) and not self.settle() and time.monotonic() < deadline:
                time.sleep(_CLOSING_PAUSE_SECONDS)
        except StoreError as error:
            _log.warning("a sweep is left for the next start: %s", error)
        self._is_wanted = self._has_old_rows = False
