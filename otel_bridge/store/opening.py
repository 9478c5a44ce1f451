"""Opens a store's database, with the newest tables. Opening one that has them takes no lock."""

import os
from contextlib import ExitStack
from pathlib import Path

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.extras import require
from otel_bridge.store.database import FILE_NAME, Database
from otel_bridge.store.sqlite import Sqlite
from otel_bridge.store.tables import REVISION, create_tables, revision_of

Location = Path | str | None

_KEY = "SELECT value FROM settings WHERE name = 'fingerprint_key'"


def open_database(location: Location, resources: ExitStack, *, read_only: bool) -> tuple[Database, bytes]:
    """The database, which closes with `resources`, and its fingerprint key."""
    try:
        database = _connect(location, read_only)
        resources.callback(database.close)
        if key := _key_if_current(database):
            return database, key
        if not read_only:
            return database, _bring_up_to_date(database)
        if isinstance(database, Sqlite) and database.had_log:
            # The earlier release may be running, and could not go on with a migrated store.
            database.back_up((copy := _temporary_folder(resources)) / FILE_NAME)
            return open_database(copy, resources, read_only=False)
        with ExitStack() as briefly:
            _, key = open_database(location, briefly, read_only=False)
        return database, key
    except (StoreUnavailableError, OSError):
        if not (read_only and isinstance(location, Path)):
            raise
    # It needs a migration, or its log needs an index, and the folder can't be written to now.
    return open_database(_private_copy(location, resources), resources, read_only=False)


def _connect(location: Location, read_only: bool) -> Database:
    if not isinstance(location, str):
        return Sqlite(location, read_only=read_only)
    require("psycopg", "postgres")
    from otel_bridge.store.postgresql import Postgresql

    return Postgresql(location, read_only=read_only)


def _key_if_current(database: Database) -> bytes | None:
    with database.read() as connection:
        return connection.value(_KEY) if revision_of(database, connection) == REVISION else None


def _bring_up_to_date(database: Database) -> bytes:
    with database.write() as connection:
        connection.lock(["schema"])
        if not (revision := revision_of(database, connection)):
            create_tables(database, connection)
        if not (key := connection.value(_KEY)):
            connection.execute("INSERT INTO settings VALUES ('fingerprint_key', ?)", key := os.urandom(32))
    if revision and revision != REVISION:
        from otel_bridge.store.migrations.upgrading import upgrade

        upgrade(database)
    return bytes(key)


def _temporary_folder(resources: ExitStack) -> Path:
    import tempfile

    return Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="otel-bridge-")))


def _private_copy(folder: Path, resources: ExitStack) -> Path:
    import shutil

    if not (folder / FILE_NAME).is_file():
        raise StoreError(f"there is no store in {folder}")
    copy = _temporary_folder(resources)
    for name in (FILE_NAME, f"{FILE_NAME}-wal"):
        if (folder / name).exists():
            shutil.copyfile(folder / name, copy / name)
    return copy
