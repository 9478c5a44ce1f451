"""The tables as the newest migration leaves them."""

from enum import Enum

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text

# SQLite only counts up by itself in a column of type INTEGER.
_Serial = BigInteger().with_variant(Integer, "sqlite")
_STALE = text("version != summary_version")
metadata = MetaData()


class State(str, Enum):
    # It only arrives by OTLP: reading it gives what is known now.
    LIVE = "live"
    # A Target has accepted it and not yet answered.
    RUNNING = "running"
    SEALED = "sealed"
    # Its evidence is gone, but its id stays used.
    DELETED = "deleted"


settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

# The steps of one trace from one commit. See chunks.py.
chunks = Table(
    "chunks",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("trace", Text, nullable=False),
    Column("checksum", LargeBinary, nullable=False),
    Column("digests", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("chunks_by_trace", "trace", "id"),
    sqlite_autoincrement=True,
)

# The traces that may hold steps of a run. Which steps do is decided when the run is read.
links = Table(
    "links",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("trace", Text, primary_key=True),
    Index("links_by_trace", "trace"),
    sqlite_with_rowid=False,
)

runs = Table(
    "runs",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("state", Text, nullable=False),
    # The Target that runs it.
    Column("owner", Text),
    Column("first_arrival_ms", BigInteger, nullable=False),
    Column("last_arrival_ms", BigInteger, nullable=False),
    # Counts changes. The summary is current while the two versions are equal.
    Column("version", BigInteger, nullable=False),
    Column("summary_version", BigInteger, nullable=False),
    # What finds the run's secrets again; never the secrets. Every stored row of the run has been swept for them.
    Column("secrets", LargeBinary),
    Column("case_id", Text),
    Column("status", Text),
    Column("started_at", Text),
    # Its emitters and tools, as JSON: far less to search than the summary.
    Column("names", Text),
    Column("summary", Text),
    Index("runs_by_run_id", "run_id", unique=True),
    Index("runs_to_summarise", "id", sqlite_where=_STALE, postgresql_where=_STALE),
    sqlite_autoincrement=True,
)

seals = Table(
    "seals",
    metadata,
    Column("run_id", Text, primary_key=True),
    # The last chunk that the document was made from.
    Column("last_chunk", BigInteger, nullable=False),
    Column("source", Text, nullable=False),
    # Whether the file exporter has written the document as it now stands.
    Column("exported", Boolean, nullable=False),
    Column("report", LargeBinary, nullable=False),
    Column("document", LargeBinary, nullable=False),
    Index("seals_by_exported", "exported"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("trace", Text, nullable=False),
    Column("signal", Text, nullable=False),
    Column("arrival_ms", BigInteger, nullable=False),
    Column("leased_until_ms", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("outbox_by_trace", "trace"),
    sqlite_autoincrement=True,
)
