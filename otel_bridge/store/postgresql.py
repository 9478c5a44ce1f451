"""The database that replicas share. Writes commit side by side, each under advisory locks on the names that it uses."""

import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.store.database import WAIT_SECONDS, Database, SqlConnection, first_line

_MAX_CONNECTIONS = 20
# Every write shares this lock. A migration takes it alone, and so does a write of too many names to lock each.
_GATE = int.from_bytes(b"otelbrdg", "big")
_CLOSE_GATE = f"SELECT pg_advisory_xact_lock({_GATE})"
_MAX_LOCKS = 2000
_CHANNEL = "otel_bridge_changed"
# A stalled replica must not hold its locks for long.
_SETTINGS = f"SET lock_timeout = '{WAIT_SECONDS:g}s'; SET idle_in_transaction_session_timeout = '60s'"
_URL = re.compile(r"postgres[\w+]*://(?:(?P<user>[^:/]*):(?P<password>[^@]*)@)?(?P<rest>.*)")

_Driver = psycopg.Connection[Any]


@lru_cache(maxsize=512)
def _translated(sql: str) -> str:
    return sql.replace("%", "%%").replace("IN (?*)", "= ANY(?)").replace("?", "%s")


class _PostgresConnection(SqlConnection):
    def __init__(self, driver: _Driver) -> None:
        self._driver, self._is_alone = driver, False
        self._held: set[str] = set()

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        return self._driver.execute(_translated(sql), parameters, binary=True)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self._driver.cursor().executemany(_translated(sql), rows)

    def insert(self, sql: str, *parameters: object) -> int:
        return int(self.value(f"{sql} RETURNING id", *parameters))

    def lock(self, names: Collection[str]) -> bool:
        if self._is_alone or not (new := set(names) - self._held):
            return False
        self._is_alone = not self._held and len(new) > _MAX_LOCKS
        if self._is_alone:
            self.rows(_CLOSE_GATE)
            return True
        if not self._held:
            self.rows(f"SELECT pg_advisory_xact_lock_shared({_GATE})")
        # In one order, so that two writes don't each wait for the other.
        self.rows("SELECT pg_advisory_xact_lock(key) FROM unnest(?::bigint[]) AS key", sorted(map(_lock_key, new)))
        self._held |= new
        return True


def _lock_key(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "big", signed=True)


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError) as error:
        raise StoreUnavailableError(f"the store is unavailable: {first_line(error)}") from None
    except psycopg.Error as error:
        raise StoreError(f"the store can't be used: {first_line(error)}") from None


class Postgresql(Database):
    dialect, has_one_writer = "postgresql+psycopg", False

    def __init__(self, url: str, *, read_only: bool = False) -> None:
        self._parameters, self._read_only = _parameters_of(url), read_only
        self._idle: list[_Driver] = []
        self._places = threading.Semaphore(_MAX_CONNECTIONS)

    def _open(self) -> _Driver:
        driver = psycopg.connect(**self._parameters, autocommit=True)
        driver.execute(_SETTINGS)
        return driver

    def _begun(self, begin: str) -> _Driver:
        """A connection that waited in the pool may have died there."""
        with suppress(IndexError):
            while True:
                driver = self._idle.pop()
                try:
                    driver.execute(begin, prepare=False)
                    return driver
                except psycopg.Error:
                    driver.close()
        driver = self._open()
        driver.execute(begin, prepare=False)
        return driver

    @contextmanager
    def _transaction(self, begin: str, end: str) -> Iterator[SqlConnection]:
        if not self._places.acquire(timeout=WAIT_SECONDS):
            raise StoreUnavailableError("the store is busy")
        try:
            with _as_store_errors():
                driver = self._begun(begin)
                try:
                    yield _PostgresConnection(driver)
                    driver.execute(end, prepare=False)
                finally:
                    if driver.info.transaction_status == TransactionStatus.IDLE:
                        self._idle.append(driver)
                    else:
                        driver.close()
        finally:
            self._places.release()

    @contextmanager
    def read(self, *, snapshot: bool = True) -> Iterator[SqlConnection]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "COMMIT") as connection:
            yield connection

    @contextmanager
    def write(self, wait_seconds: float = WAIT_SECONDS) -> Iterator[SqlConnection]:
        if self._read_only:
            raise StoreUnavailableError("the store was opened for reading")
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {round(wait_seconds * 1000)}"
        # Transactions that notify commit one at a time, so the notice has one of its own, which waits for no disk.
        with self._transaction(begin, f"COMMIT; NOTIFY {_CHANNEL}") as connection:
            yield connection

    def changes(self) -> Iterator[bool]:
        with _as_store_errors(), closing(self._open()) as driver:
            driver.execute(f"LISTEN {_CHANNEL}")
            while True:
                # Also with no notice, since a replica can die between its commit and its notice.
                yield True
                list(driver.notifies(timeout=1, stop_after=1))

    @contextmanager
    def holding(self, key: int) -> Iterator[None]:
        """Holds an advisory lock, which the server frees if this process dies."""
        with _as_store_errors():
            driver = self._open()
            driver.execute("SELECT pg_advisory_lock(%s)", [key])
        with closing(driver):
            yield

    def is_held(self, key: int) -> bool:
        with self.read() as connection:
            return not connection.value("SELECT pg_try_advisory_xact_lock(?)", key)

    def has_table(self, connection: SqlConnection, name: str) -> bool:
        return bool(connection.value("SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)", name))

    @contextmanager
    def migrating(self) -> Iterator[tuple[Any, Sequence[str]]]:
        with _as_store_errors(), closing(self._open()) as driver:
            # Another replica may be migrating a large store, and so may this one.
            patience = "SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0"
            yield driver, [patience, "BEGIN ISOLATION LEVEL READ COMMITTED", _CLOSE_GATE]

    def forget_old_rows(self) -> bool:
        """That is up to the server's vacuum."""
        return True

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _parameters_of(url: str) -> dict[str, Any]:
    """The password is taken out first, since people leave a `/` or a `?` in it unescaped."""
    if match := _URL.fullmatch(url):
        # The parser's message may quote a piece of the password.
        with suppress(psycopg.ProgrammingError):
            given: dict[str, Any] = conninfo_to_dict(f"postgresql://{match['rest']}")
            login = {key: unquote(match[key]) for key in ("user", "password") if match[key]}
            is_port = str(given.get("port", 0)).replace(",", "").isdigit()
            if is_port and not (login and "@" in match["rest"].partition("/")[0]):
                return {"connect_timeout": round(WAIT_SECONDS)} | given | login
    raise StoreError("the database URL must be postgresql://USER:PASSWORD@HOST:PORT/NAME")
