"""Connections and transactions, as the rest of the store sees them whichever database it is.

Statements are written once. `?` is a parameter, and `IN (?*)` takes a list of any length. They go straight to the
driver: a query builder would cost more than a small export does, and more to import than a command takes to run.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

FILE_NAME = "evidence.db"
# How long a write waits for a lock, or a connection.
WAIT_SECONDS = 5.0

# A tuple of its columns.
Row = Any


class SqlConnection(ABC):
    @abstractmethod
    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any: ...

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    @abstractmethod
    def insert(self, sql: str, *parameters: object) -> int:
        """Returns the new row's `id`."""

    @abstractmethod
    def lock(self, names: Collection[str]) -> bool:
        """Keeps other writers of these names waiting until this write ends.

        Returns False if they were kept out already, so that what this write has read of them still holds.
        """

    def execute(self, sql: str, *parameters: object) -> int:
        """Returns how many rows it changed."""
        count: int = self._cursor(sql, parameters).rowcount
        return count

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        rows: list[Row] = self._cursor(sql, parameters).fetchall()
        return rows

    def row(self, sql: str, *parameters: object) -> Row | None:
        return rows[0] if (rows := self.rows(sql, *parameters)) else None

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        return rows[0][0] if (rows := self.rows(sql, *parameters)) else None


class Database(ABC):
    """Thread-safe. A passing fault is raised as StoreUnavailableError, and any other as StoreError."""

    # Alembic's and SQLAlchemy's name for it.
    dialect: str
    # Whether writes exclude each other whatever they lock.
    has_one_writer: bool
    # Whether a read needs neither the network nor its turn.
    reads_at_once = False

    @abstractmethod
    def read(self, *, snapshot: bool = True) -> AbstractContextManager[SqlConnection]:
        """Waits for no write. With `snapshot`, all its statements see one moment."""

    @abstractmethod
    def write(self, wait_seconds: float = WAIT_SECONDS) -> AbstractContextManager[SqlConnection]:
        """Commits, durably, when the block ends. It must `lock` what it builds on, before it reads that."""

    @abstractmethod
    def changes(self) -> Iterator[bool]:
        """Yields at least once a second: whether any process may have committed since the time before."""

    @abstractmethod
    def has_table(self, connection: SqlConnection, name: str) -> bool: ...

    @abstractmethod
    def migrating(self) -> AbstractContextManager[tuple[Any, Sequence[str]]]:
        """A connection of the driver's for Alembic to keep, and the statements that begin a write on it."""

    @abstractmethod
    def forget_old_rows(self) -> bool:
        """Wipes what it can of rewritten and deleted rows. False if a reader put that off."""

    @abstractmethod
    def close(self) -> None: ...


def first_line(error: BaseException) -> str:
    """The rest of a database's message may quote a value."""
    return str(error).partition("\n")[0]
