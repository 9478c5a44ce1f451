"""The store's default database: one file, with one writer at a time."""

import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.private_files import make_private_folder
from otel_bridge.store.database import FILE_NAME, WAIT_SECONDS, Database, SqlConnection, first_line

_LOCK_NAME = "evidence.lock"
_PRAGMAS = "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY"
_IDLE_CONNECTIONS = 8
# SQLite tells no process of another's commit, but asking for its count of them takes a few microseconds.
_ASK_SECONDS = 0.025
_SHORTEST_PAUSE_SECONDS = 0.0001


@lru_cache(maxsize=512)
def _translated(sql: str) -> str:
    return sql.replace("(?*)", "(SELECT value FROM json_each(?))")


class _SqliteConnection(SqlConnection):
    def __init__(self, driver: sqlite3.Connection) -> None:
        self.driver = driver

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        if "(?*)" in sql:
            sql = _translated(sql)
            parameters = [msgspec.json.encode(one).decode() if type(one) is list else one for one in parameters]
        return self.driver.execute(sql, parameters)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.driver.executemany(sql, rows)

    def insert(self, sql: str, *parameters: object) -> int:
        return self.driver.execute(sql, parameters).lastrowid or 0

    def lock(self, names: Collection[str]) -> bool:
        return False


class Sqlite(Database):
    dialect, has_one_writer = "sqlite", True

    def __init__(self, folder: Path | None, *, read_only: bool = False) -> None:
        """None is for a database in memory, which lives in its one connection."""
        self._path, self._read_only = folder and folder.absolute() / FILE_NAME, read_only
        self.reads_at_once = folder is not None
        self._idle: list[_SqliteConnection] = []
        self._is_closed = False
        self._alone = nullcontext() if folder else threading.RLock()
        self._writer, self._committed = threading.Lock(), threading.Event()
        self._gate: sqlite3.Connection | None = None
        # Another process has it open, or did not close it.
        self.had_log = self._has_log()
        if folder and not read_only:
            make_private_folder(folder)
            # SQLite gives its log this file's mode. Closing a descriptor would drop this process's locks on a file.
            for path in (folder / FILE_NAME, folder / _LOCK_NAME):
                if not path.exists():
                    path.touch(mode=0o600)
            with self._borrowed() as connection:
                self._gate = _connect(folder / _LOCK_NAME, "PRAGMA journal_mode=OFF; PRAGMA busy_timeout=0")
                if connection.value("PRAGMA journal_mode") != "wal":
                    with self._excluding(WAIT_SECONDS):
                        connection.rows("PRAGMA journal_mode=WAL")

    def _open(self) -> sqlite3.Connection:
        if not self._path:
            return _connect(":memory:", _PRAGMAS)
        if not self._read_only or (os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)):
            return _connect(self._path, _PRAGMAS)
        # Reading a log needs its index, which can't be made here. With no log, nobody is writing.
        mode = "mode=ro" if self._has_log() else "immutable=1"
        return _connect(f"{self._path.as_uri()}?{mode}", "", uri=True)

    def _has_log(self) -> bool:
        return self._path is not None and Path(f"{self._path}-wal").exists()

    @contextmanager
    def _borrowed(self) -> Iterator[_SqliteConnection]:
        try:
            with self._alone:
                try:
                    connection = self._idle.pop()
                except IndexError:
                    connection = _SqliteConnection(self._open())
                try:
                    yield connection
                finally:
                    connection.driver.rollback()
                    if self._is_closed or len(self._idle) >= _IDLE_CONNECTIONS:
                        connection.driver.close()
                    else:
                        self._idle.append(connection)
        except sqlite3.OperationalError as error:
            raise StoreUnavailableError(f"the store is unavailable: {first_line(error)}") from None
        except sqlite3.DatabaseError as error:
            raise StoreError(f"the store can't be used: {first_line(error)}") from None

    @contextmanager
    def _excluding(self, wait_seconds: float) -> Iterator[None]:
        """Keeps out every other write and checkpoint, of any process.

        SQLite's own lock lets a checkpoint run beside another process's commit, which before 3.51.3 can corrupt the
        log (sqlite.org/wal.html, "The WAL-Reset Bug"). An empty database is a file lock that works on every platform.
        """
        if not self._writer.acquire(timeout=wait_seconds):
            raise StoreUnavailableError("the store is busy")
        try:
            if self._gate:
                _pass_gate(self._gate, wait_seconds)
            yield
        finally:
            if self._gate:
                self._gate.rollback()
            self._writer.release()

    @contextmanager
    def read(self, *, snapshot: bool = True) -> Iterator[SqlConnection]:
        with self._borrowed() as connection:
            if snapshot:
                connection.driver.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self, wait_seconds: float = WAIT_SECONDS) -> Iterator[SqlConnection]:
        if self._read_only:
            raise StoreUnavailableError("the store was opened for reading")
        with self._borrowed() as connection, self._excluding(wait_seconds):
            _begin_write(connection.driver, wait_seconds)
            # It commits, or rolls back, before the next writer is let in.
            with connection.driver:
                yield connection
        if not self._committed.is_set():
            self._committed.set()

    def changes(self) -> Iterator[bool]:
        with self._borrowed() if self._path else nullcontext() as connection:
            seen = None
            while True:
                is_own = self._committed.wait(_ASK_SECONDS)
                self._committed.clear()
                before, seen = seen, connection and connection.value("PRAGMA data_version")
                yield is_own or seen != before

    def has_table(self, connection: SqlConnection, name: str) -> bool:
        return bool(connection.value("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    @contextmanager
    def migrating(self) -> Iterator[tuple[Any, Sequence[str]]]:
        with self._borrowed(), self._excluding(WAIT_SECONDS), closing(self._open()) as driver:
            yield driver, ["BEGIN IMMEDIATE"]

    def forget_old_rows(self) -> bool:
        """The file's own pages are overwritten as they change, so this empties the log."""
        # With no patience, since no write can start while a checkpoint waits for a reader.
        with self._borrowed() as connection, self._excluding(WAIT_SECONDS), _waiting(connection.driver, 0):
            is_blocked = connection.value("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_blocked

    def back_up(self, path: Path) -> None:
        """Copies one moment, while the store is in use, to a new file."""
        path.touch(mode=0o600, exist_ok=False)
        try:
            with self._borrowed() as connection:
                connection.execute("VACUUM INTO ?", str(path.absolute()))
            with path.open("rb+") as copy:
                os.fsync(copy.fileno())
        except BaseException:
            path.unlink()
            raise

    def close(self) -> None:
        self._is_closed = True
        with self._writer:
            if self._gate:
                self._gate.close()
            self._gate = None
        with suppress(IndexError):
            while True:
                self._idle.pop().driver.close()


def _connect(where: Path | str, pragmas: str, *, uri: bool = False) -> sqlite3.Connection:
    driver = sqlite3.connect(where, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=uri)
    try:
        driver.executescript(pragmas)
    except sqlite3.Error:
        driver.close()
        raise
    return driver


def _pass_gate(gate: sqlite3.Connection, wait_seconds: float) -> None:
    """SQLite's own waiting sleeps for 1, 2 and 5 ms, in which another worker's whole commit would fit."""
    began = time.monotonic()
    while True:
        try:
            gate.execute("BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or (waited := time.monotonic() - began) >= wait_seconds:
                raise
        time.sleep(min(_SHORTEST_PAUSE_SECONDS + waited / 20, _ASK_SECONDS))


def _begin_write(driver: sqlite3.Connection, wait_seconds: float) -> None:
    if wait_seconds == WAIT_SECONDS:
        driver.execute("BEGIN IMMEDIATE")
    else:
        with _waiting(driver, wait_seconds):
            driver.execute("BEGIN IMMEDIATE")


@contextmanager
def _waiting(driver: sqlite3.Connection, seconds: float) -> Iterator[None]:
    driver.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
    try:
        yield
    finally:
        driver.execute(f"PRAGMA busy_timeout = {round(WAIT_SECONDS * 1000)}")
