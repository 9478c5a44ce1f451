"""The tables as the newest migration leaves them. A new store is made from these, and loads no migration tool."""

from enum import Enum

from otel_bridge.errors import StoreError
from otel_bridge.store.database import Database, SqlConnection

REVISION = "0002"


class State(str, Enum):
    # It only arrives by OTLP: reading it gives what is known now.
    LIVE = "live"
    # A Target has accepted it and not yet answered.
    RUNNING = "running"
    SEALED = "sealed"
    # Its evidence is gone, but its id stays used.
    DELETED = "deleted"


_TABLES = """
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);

CREATE TABLE settings (name TEXT NOT NULL PRIMARY KEY, value {bytes} NOT NULL);

-- The steps of one trace from one export. See chunks.py.
CREATE TABLE chunks (
    id {serial},
    trace TEXT NOT NULL,
    checksum {bytes} NOT NULL,
    digests {bytes} NOT NULL,
    body {bytes} NOT NULL
);
CREATE INDEX chunks_by_trace ON chunks (trace, id);

-- The traces that may hold steps of a run. Which steps do is decided when the run is read.
CREATE TABLE links (run_id TEXT NOT NULL, trace TEXT NOT NULL, PRIMARY KEY (run_id, trace)) {keyed};
CREATE INDEX links_by_trace ON links (trace);

-- Runs and traces that are linked, and so share their secrets and their changes. See scoping.py.
CREATE TABLE scopes (
    id {serial},
    -- Counts changes.
    version BIGINT NOT NULL,
    -- The version at which all its runs were last summarised.
    summarised BIGINT NOT NULL,
    -- Counts the changes that did more than add chunks.
    rewrites BIGINT NOT NULL,
    members BIGINT NOT NULL,
    secrets BIGINT NOT NULL,
    has_deleted BOOLEAN NOT NULL,
    last_arrival_ms BIGINT NOT NULL
);
CREATE INDEX scopes_to_summarise ON scopes (id) WHERE version != summarised;

-- The scope of each trace, run and session.
CREATE TABLE members (name TEXT NOT NULL PRIMARY KEY, scope BIGINT NOT NULL) {keyed};
CREATE INDEX members_by_scope ON members (scope);

-- What finds a scope's secrets again. Never the secrets.
CREATE TABLE secrets (scope {integer_key}, body {bytes} NOT NULL);

-- Secrets that have yet to be sought in the rows of one member, or with no name in those of the whole scope.
CREATE TABLE sweeps (id {serial}, scope BIGINT NOT NULL, name TEXT, secrets {bytes} NOT NULL);
CREATE INDEX sweeps_by_scope ON sweeps (scope);

-- Traces that may have got late records of a deleted run.
CREATE TABLE purges (trace TEXT NOT NULL PRIMARY KEY) {keyed};

CREATE TABLE runs (
    id {serial},
    run_id TEXT NOT NULL,
    state TEXT NOT NULL,
    -- The Target that runs it.
    owner TEXT,
    first_arrival_ms BIGINT NOT NULL,
    -- The version of its scope that the summary was made from.
    summary_version BIGINT NOT NULL,
    summary TEXT,
    -- As in members. The list would be slow if it looked there for each run.
    scope BIGINT NOT NULL,
    sealed_ms BIGINT,
    -- A keyed hash.
    session TEXT
);
CREATE UNIQUE INDEX runs_by_run_id ON runs (run_id);
CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;

-- What filters test of each run's summary, by the run's `id`: far less to search. See questions/facets.py.
CREATE TABLE facets (
    id {integer_key},
    complete BOOLEAN NOT NULL,
    flags BIGINT NOT NULL,
    status TEXT NOT NULL,
    started_at TEXT NOT NULL,
    run_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    emitters TEXT NOT NULL,
    tools TEXT NOT NULL,
    models TEXT NOT NULL,
    agents TEXT NOT NULL,
    labels TEXT NOT NULL
);
CREATE INDEX facets_incomplete ON facets (id) WHERE NOT complete;
CREATE INDEX facets_flagged ON facets (flags) WHERE flags != 0;

-- What rules a run out of a search for a text. See sketches.py.
CREATE TABLE sketches (id {integer_key}, bits {bytes} NOT NULL);

CREATE TABLE seals (
    run_id TEXT NOT NULL PRIMARY KEY,
    -- The last chunk that the document was made from.
    last_chunk BIGINT NOT NULL,
    source TEXT NOT NULL,
    -- Whether the file exporter has written the document as it now stands.
    exported BOOLEAN NOT NULL,
    report {bytes} NOT NULL,
    document {bytes} NOT NULL
);
CREATE INDEX seals_by_exported ON seals (exported);

CREATE TABLE outbox (
    id {serial},
    trace TEXT NOT NULL,
    signal TEXT NOT NULL,
    arrival_ms BIGINT NOT NULL,
    leased_until_ms BIGINT NOT NULL,
    body {bytes} NOT NULL
);
CREATE INDEX outbox_by_trace ON outbox (trace);
CREATE INDEX outbox_by_lease ON outbox (signal, leased_until_ms, id);

-- The inspector's sessions that were ended before they expired.
CREATE TABLE sign_outs (session TEXT NOT NULL PRIMARY KEY, expires_ms BIGINT NOT NULL)
"""
_WORDS = {
    "sqlite": {
        "serial": "INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT",
        "integer_key": "INTEGER NOT NULL PRIMARY KEY",
        "bytes": "BLOB",
        "keyed": "WITHOUT ROWID",
    },
    "postgresql+psycopg": {
        "serial": "BIGSERIAL PRIMARY KEY",
        "integer_key": "BIGINT PRIMARY KEY",
        "bytes": "BYTEA",
        "keyed": "",
    },
}


def revision_of(database: Database, connection: SqlConnection) -> str | None:
    """None for an empty database. Raises StoreError for one that is too new."""
    if not database.has_table(connection, "alembic_version"):
        return None
    revision: str | None = connection.value("SELECT version_num FROM alembic_version")
    if revision and revision > REVISION:
        raise StoreError("the store was written by a newer otel-bridge; upgrade to open it")
    return revision


def create_tables(database: Database, connection: SqlConnection) -> None:
    lines = [line for line in _TABLES.splitlines() if not line.lstrip().startswith("--")]
    for statement in "\n".join(lines).format_map(_WORDS[database.dialect]).split(";"):
        connection.execute(statement)
    connection.execute("INSERT INTO alembic_version VALUES (?)", REVISION)
