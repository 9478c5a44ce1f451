"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    op.create_table("settings", Column("name", Text, primary_key=True), Column("value", LargeBinary, nullable=False))
    op.create_table(
        "chunks",
        Column("id", serial, primary_key=True),
        Column("trace", Text, nullable=False),
        Column("checksum", LargeBinary, nullable=False),
        Column("digests", LargeBinary, nullable=False),
        Column("body", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("chunks_by_trace", "chunks", ["trace", "id"])
    op.create_table(
        "links",
        Column("run_id", Text, primary_key=True),
        Column("trace", Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("links_by_trace", "links", ["trace"])
    op.create_table(
        "runs",
        Column("id", serial, primary_key=True),
        Column("run_id", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("owner", Text),
        Column("first_arrival_ms", BigInteger, nullable=False),
        Column("last_arrival_ms", BigInteger, nullable=False),
        Column("version", BigInteger, nullable=False),
        Column("summary_version", BigInteger, nullable=False),
        Column("secrets", LargeBinary),
        Column("case_id", Text),
        Column("status", Text),
        Column("started_at", Text),
        Column("names", Text),
        Column("summary", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("runs_by_run_id", "runs", ["run_id"], unique=True)
    stale = text("version != summary_version")
    op.create_index("runs_to_summarise", "runs", ["id"], sqlite_where=stale, postgresql_where=stale)
    op.create_table(
        "seals",
        Column("run_id", Text, primary_key=True),
        Column("last_chunk", BigInteger, nullable=False),
        Column("source", Text, nullable=False),
        Column("exported", Boolean, nullable=False),
        Column("report", LargeBinary, nullable=False),
        Column("document", LargeBinary, nullable=False),
    )
    op.create_index("seals_by_exported", "seals", ["exported"])
    op.create_table(
        "outbox",
        Column("id", serial, primary_key=True),
        Column("trace", Text, nullable=False),
        Column("signal", Text, nullable=False),
        Column("arrival_ms", BigInteger, nullable=False),
        Column("leased_until_ms", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_trace", "outbox", ["trace"])
