"""Seals the runs that a crash cut off, and leaves those that another live process is running."""

import logging
import re
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

from otel_bridge.errors import StoreError
from otel_bridge.private_files import make_private_folder
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.steps import Loss, Note, notice
from otel_bridge.store.sqlite import Sqlite
from otel_bridge.store.store import Store

if TYPE_CHECKING:
    from otel_bridge.store.postgresql import Postgresql

_log = logging.getLogger(__name__)
_REPLICA = re.compile(r"replica-([0-9a-f]{15})")


@contextmanager
def ownership(store: Store, data_dir: Path | None) -> Iterator[str]:
    """Seals the runs that dead bridges left, and gives the name under which this one reserves its own."""
    database = store.database
    owner = Owner(data_dir) if isinstance(database, Sqlite) else Replica(cast("Postgresql", database))
    with closing(owner):
        _seal_interrupted(store, owner.is_gone)
        yield owner.name


class Replica:
    """As `Owner`, across machines: an advisory lock, which PostgreSQL frees when its session ends."""

    def __init__(self, database: "Postgresql") -> None:
        key = secrets.randbits(60)
        self.name = f"replica-{key:015x}"
        self._database, self._held = database, ExitStack()
        self._held.enter_context(database.holding(key))

    def is_gone(self, name: str) -> bool:
        return bool((match := _REPLICA.fullmatch(name)) and not self._database.is_held(int(match[1], 16)))

    def close(self) -> None:
        self._held.close()


class Owner:
    """This process's name for `Store.reserve`, and a lock in the data directory that shows it to be alive."""

    def __init__(self, data_dir: Path | None) -> None:
        """None is for a store in memory, which no other process sees."""
        self.name = secrets.token_hex(8)
        self._folder = data_dir and data_dir / "owners"
        self._lock = None
        if self._folder:
            make_private_folder(self._folder)
            self._lock = _locked(self._folder / self.name)

    def is_gone(self, name: str) -> bool:
        """Whether the process of that name, which used this data directory, has ended."""
        if not self._folder or name == self.name:
            return False
        try:
            _locked(self._folder / name).close()
        except sqlite3.OperationalError:
            return False
        (self._folder / name).unlink(missing_ok=True)
        return True

    def close(self) -> None:
        if self._folder and self._lock:
            self._lock.close()
            (self._folder / self.name).unlink(missing_ok=True)


def _locked(path: Path) -> sqlite3.Connection:
    """SQLite's file lock works on every platform, and ends with its process."""
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        connection.close()
        raise
    return connection


def _seal_interrupted(store: Store, is_gone: Callable[[str], bool]) -> None:
    """Seals each reserved run whose owner is gone, with what was stored of it and a note."""
    owners = store.unsealed()
    gone = {owner for owner in set(owners.values()) if is_gone(owner)}
    run_ids = [run_id for run_id, owner in owners.items() if owner in gone]
    for run_id in run_ids:
        # It has no time, so that the run doesn't seem to have lasted until now.
        note = Note(Loss.INTERRUPTED, "the Target stopped before the run ended.")
        store.write([Batch(run_id, [notice(note, run_id=run_id)])])
        try:
            store.seal(run_id)
        except StoreError:
            raise
        except Exception as error:
            # One run must not keep the bridge from ever starting again. The error's message might hold content.
            _log.error("could not seal %s, which was cut off: %s", run_id, type(error).__name__)
            continue
        _log.warning("%s was cut off when the Target stopped, and is sealed as interrupted", run_id)
