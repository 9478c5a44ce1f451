"""The first release's rows, copied into each database, open whole."""

import gzip
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy

from otel_bridge.store import Store
from otel_bridge.store.migrations.upgrading import upgrade
from otel_bridge.store.postgresql import Postgresql
from otel_bridge.store.sqlite import Sqlite
from tests.store.runs import count, listed, with_call
from tests.store.test_released import RELEASED
from tests.support.evidence import store_exports, story

# What the run in `0.1.0-in-use.sql.gz` learned from a database URL. It is no real credential.
PASSWORD = "Zq7" + "Learned" + "4Xw9Kp2"


def database_at(location):
    return closing(Postgresql(location) if isinstance(location, str) else Sqlite(location))


def schema_at(location):
    url = location.replace("://", "+psycopg://") if isinstance(location, str) else f"sqlite:///{location}/evidence.db"
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    tables = sqlalchemy.inspect(engine)
    return {
        table: (
            [(one["name"], str(one["type"]), one["nullable"], one["default"]) for one in tables.get_columns(table)],
            tables.get_pk_constraint(table)["constrained_columns"],
            {(one["name"], tuple(one["column_names"]), one["unique"]) for one in tables.get_indexes(table)},
        )
        for table in tables.get_table_names()
    }


def test_a_new_store_has_the_tables_that_the_migrations_give(location, tmp_path, request):
    other = request.getfixturevalue("postgres").new_database() if isinstance(location, str) else tmp_path / "other"
    Store(location).close()
    with database_at(other) as database:
        upgrade(database)
    assert schema_at(location) == schema_at(other)


@pytest.fixture
def released(location):
    """A store that release 0.1.0 wrote: see `released/README.md`."""
    with closing(sqlite3.connect(":memory:")) as source, database_at(location) as database:
        source.executescript(gzip.decompress((RELEASED / "0.1.0-in-use.sql.gz").read_bytes()).decode())
        upgrade(database, "0001")
        with database.write() as connection:
            for table in ("settings", "chunks", "links", "runs", "seals", "outbox"):
                rows = source.execute(f"SELECT * FROM {table}").fetchall()
                if table == "seals":
                    rows = [(*row[:3], bool(row[3]), *row[4:]) for row in rows]
                connection.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
                if isinstance(location, str) and table in ("chunks", "runs", "outbox"):
                    connection.rows(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
    return location


def test_a_released_store_keeps_its_runs_ids_secrets_and_outbox(released):
    with Store(released) as store:
        assert listed(store) == ["run-running", "run-b", "run-a", "run-sealed", "run-live"]
        assert story(store.read("run-live")[0])[1].startswith("result read: mysql://app:[redacted:")
        assert [story(store.read(run_id)[0])[1] for run_id in ("run-a", "run-b")] == [
            "result read: a",
            "result read: b",
        ]
        document, report = store.read("run-sealed")
        assert (story(document)[1], report["sealed"], report["losses"]["late_records"]) == ("result read: ok", True, 2)
        assert store.unsealed() == {"run-running": "owner"} and not store.reserve("run-deleted", "owner")
        assert count(store, "outbox") == 1

        store_exports(store, with_call("run-live", f"again {PASSWORD}").exports() + with_call("run-new").exports())
        assert b"again [redacted:" in store.document("run-live")
        assert store.retain(None, 1) == 5 and listed(store) == ["run-running"]


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_reading_leaves_a_store_as_it_is_while_the_earlier_release_has_it_open(released):
    with closing(sqlite3.connect(released / "evidence.db")) as earlier:
        before = list(earlier.iterdump())
        with Store(released, read_only=True) as store:
            assert len(listed(store)) == 5
        assert list(earlier.iterdump()) == before
