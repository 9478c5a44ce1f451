"""What is kept of each run for the list of runs: its summary, its facets and its sketch.

They are made from redacted evidence, outside the way of an export, and hold only while its scope keeps its version.
"""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from otel_bridge.processors.model.contract import timestamp
from otel_bridge.questions.facets import Facets, facets_of
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.summary import Summary, summarise
from otel_bridge.store.database import SqlConnection
from otel_bridge.store.sketches import sketch_of

VERSION = "(SELECT version FROM scopes WHERE scopes.id = runs.scope)"
OF_SCOPES = "run_id IN (SELECT name FROM members WHERE members.scope IN (?*))"
_ADD_FACETS = f"INSERT INTO facets (id, {', '.join(Facets._fields)}) VALUES (?{', ?' * len(Facets._fields)})"
_MARK_SUMMARISED = """UPDATE scopes SET summarised = version WHERE id IN (?*) AND NOT EXISTS (
    SELECT 1 FROM members JOIN runs ON run_id = name
    WHERE members.scope = scopes.id AND state != 'deleted' AND summary_version != scopes.version)"""


class Listed(NamedTuple):
    summary: Summary
    sketch: bytes


class RunVersion(NamedTuple):
    id: int
    run_id: str
    first_arrival_ms: int
    version: int


RUN_VERSIONS = f"SELECT id, run_id, first_arrival_ms, {VERSION} FROM runs WHERE state != 'deleted'"


def listed_of(evidence: Evidence, first_arrival_ms: int, *, with_sketch: bool = True) -> Listed:
    """A sketch is only worth making if it can be kept. An empty one rules nothing out."""
    summary = summarise(evidence) | {"received_at": timestamp(first_arrival_ms * 1_000_000)}
    return Listed(summary, sketch_of(evidence.events) if with_sketch else b"")


def save_summaries(connection: SqlConnection, made: Mapping[RunVersion, Listed | None]) -> None:
    """Leaves out the runs that have changed since. Their scopes must be locked. None is for a run with no evidence."""
    current = set(connection.rows(f"{RUN_VERSIONS} AND id IN (?*)", [run.id for run in made]))
    made = {run: listed for run, listed in made.items() if run in current}
    _remove(connection, [run.id for run in made])
    rows = [(run.version, listed and _as_text(listed.summary), run.id) for run, listed in made.items()]
    connection.execute_many("UPDATE runs SET summary_version = ?, summary = ? WHERE id = ?", rows)
    kept = {run.id: listed for run, listed in made.items() if listed}
    connection.execute_many(_ADD_FACETS, [(key, *facets_of(listed.summary)) for key, listed in kept.items()])
    connection.execute_many(
        "INSERT INTO sketches VALUES (?, ?)", [(key, listed.sketch) for key, listed in kept.items()]
    )


def _as_text(summary: Summary) -> str:
    return msgspec.json.encode(summary).decode()


def mark_summarised(connection: SqlConnection, scope_ids: list[int]) -> None:
    """Those of them whose runs all have current summaries."""
    connection.execute(_MARK_SUMMARISED, scope_ids)


def forget_summaries(connection: SqlConnection, scope_ids: list[int]) -> None:
    """For when they may hold what has just been masked. The scopes must get new versions."""
    ids = connection.column(f"SELECT id FROM runs WHERE summary IS NOT NULL AND {OF_SCOPES}", scope_ids)
    _forget(connection, ids)


def forget_summaries_of(connection: SqlConnection, run_ids: list[str]) -> None:
    _forget(connection, connection.column("SELECT id FROM runs WHERE run_id IN (?*)", run_ids))


def _forget(connection: SqlConnection, ids: list[int]) -> None:
    if ids:
        connection.execute("UPDATE runs SET summary = NULL WHERE id IN (?*)", ids)
        _remove(connection, ids)


def _remove(connection: SqlConnection, ids: list[int]) -> None:
    for table in ("facets", "sketches"):
        connection.execute(f"DELETE FROM {table} WHERE id IN (?*)", ids)
