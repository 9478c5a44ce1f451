"""Secrets and versions move from runs to scopes, sweeps can wait, and every summary is made again."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import zstandard
from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text, text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _create_tables()
    _create_search_tables()
    op.drop_index("runs_to_summarise", "runs")
    op.add_column("runs", Column("scope", BigInteger))
    op.add_column("runs", Column("sealed_ms", BigInteger))
    op.add_column("runs", Column("session", Text))
    _fill_scopes()
    op.execute("UPDATE runs SET scope = (SELECT scope FROM members WHERE name = run_id)")
    op.execute("UPDATE runs SET sealed_ms = last_arrival_ms WHERE state = 'sealed'")
    op.execute("UPDATE runs SET summary_version = 0, summary = NULL")
    with op.batch_alter_table("runs", table_kwargs={"sqlite_autoincrement": True}) as runs:
        runs.alter_column("scope", existing_type=BigInteger, nullable=False)
        for column in ("version", "secrets", "last_arrival_ms", "case_id", "status", "started_at", "names"):
            runs.drop_column(column)
    in_session = text("session IS NOT NULL")
    op.create_index("runs_by_session", "runs", ["session"], sqlite_where=in_session, postgresql_where=in_session)
    op.create_index("outbox_by_lease", "outbox", ["signal", "leased_until_ms", "id"])


def _create_tables() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "scopes",
        Column("id", serial, primary_key=True),
        *(Column(name, BigInteger, nullable=False) for name in ("version", "summarised", "rewrites", "members")),
        Column("secrets", BigInteger, nullable=False),
        Column("has_deleted", Boolean, nullable=False),
        Column("last_arrival_ms", BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
    stale = text("version != summarised")
    op.create_index("scopes_to_summarise", "scopes", ["id"], sqlite_where=stale, postgresql_where=stale)
    op.create_table(
        "members",
        Column("name", Text, primary_key=True),
        Column("scope", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("members_by_scope", "members", ["scope"])
    op.create_table(
        "secrets",
        Column("scope", serial, primary_key=True, autoincrement=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "sweeps",
        Column("id", serial, primary_key=True),
        Column("scope", BigInteger, nullable=False),
        Column("name", Text),
        Column("secrets", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("sweeps_by_scope", "sweeps", ["scope"])
    op.create_table("purges", Column("trace", Text, primary_key=True), sqlite_with_rowid=False)
    op.create_table(
        "sign_outs", Column("session", Text, primary_key=True), Column("expires_ms", BigInteger, nullable=False)
    )


def _create_search_tables() -> None:
    key = BigInteger().with_variant(Integer, "sqlite")
    texts = ("status", "started_at", "run_id", "case_id", "emitters", "tools", "models", "agents", "labels")
    op.create_table(
        "facets",
        Column("id", key, primary_key=True, autoincrement=False),
        Column("complete", Boolean, nullable=False),
        Column("flags", BigInteger, nullable=False),
        *(Column(name, Text, nullable=False) for name in texts),
    )
    incomplete, flagged = text("NOT complete"), text("flags != 0")
    op.create_index("facets_incomplete", "facets", ["id"], sqlite_where=incomplete, postgresql_where=incomplete)
    op.create_index("facets_flagged", "facets", ["flags"], sqlite_where=flagged, postgresql_where=flagged)
    op.create_table(
        "sketches",
        Column("id", key, primary_key=True, autoincrement=False),
        Column("bits", LargeBinary, nullable=False),
    )


def _fill_scopes() -> None:
    connection = op.get_bind()
    query = text("SELECT run_id, state, version, last_arrival_ms, secrets FROM runs ORDER BY id")
    runs = {run.run_id: run for run in connection.execute(query)}
    links = connection.execute(text("SELECT run_id, trace FROM links")).all()
    rows: dict[str, list[dict[str, object]]] = {"scopes": [], "members": [], "secrets": [], "sweeps": []}
    for scope, names in enumerate(_connected(list(runs), links), 1):
        own = [runs[name] for name in names if name in runs]
        known = [set(map(tuple, msgspec.msgpack.decode(run.secrets))) if run.secrets else set() for run in own]
        secrets = set().union(*known)
        rows["members"] += [{"name": name, "scope": scope} for name in names]
        rows["scopes"].append(
            {
                "id": scope,
                "version": max(run.version for run in own) + 1,
                "summarised": 0,
                "rewrites": 0,
                "members": len(names),
                "secrets": len(secrets),
                "has_deleted": any(run.state == "deleted" for run in own),
                "last_arrival_ms": max(run.last_arrival_ms for run in own),
            }
        )
        if secrets:
            body = zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode(sorted(secrets)))
            rows["secrets"].append({"scope": scope, "body": body})
            if any(of_run != secrets for of_run in known):
                rows["sweeps"].append({"scope": scope, "secrets": body})
    for table, values in rows.items():
        if values:
            columns, parameters = ", ".join(values[0]), ", ".join(f":{column}" for column in values[0])
            connection.execute(text(f"INSERT INTO {table} ({columns}) VALUES ({parameters})"), values)
    if connection.dialect.name == "postgresql":
        op.execute("SELECT setval(pg_get_serial_sequence('scopes', 'id'), max(id)) FROM scopes")


def _connected(run_ids: Sequence[str], links: Sequence[Any]) -> Iterator[list[str]]:
    neighbours: dict[str, list[str]] = {}
    for run_id, trace in links:
        neighbours.setdefault(run_id, []).append(trace)
        neighbours.setdefault(trace, []).append(run_id)
    seen: set[str] = set()
    for run_id in run_ids:
        names, waiting = [], [run_id]
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                names.append(name)
                waiting += neighbours.get(name, ())
        if names:
            yield names
