"""The list of runs, newest first. Each run's summary is kept, and made again once the run has changed."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from otel_bridge.errors import StoreUnavailableError
from otel_bridge.processors.model.contract import timestamp
from otel_bridge.processors.model.ids import as_case_id
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.store.database import Database, SqlConnection
from otel_bridge.store.scoping import now_ms

Summary = dict[str, Json]
MAX_PAGE = 500
_MAX_NAMES = 200
_NO_CURSOR = 2**63 - 1
_SAVE_WAIT_SECONDS = 0.05
_VERSION = "(SELECT version FROM scopes WHERE scopes.id = runs.scope)"
_MEMBERS = "SELECT name FROM members WHERE members.scope IN (?*)"
_ROWS = f"SELECT id, run_id, {_VERSION}, summary_version, first_arrival_ms, summary FROM runs WHERE state != 'deleted'"
# An agent pauses between its batches. A large run that was assembled in each pause would cost the square of its length.
_LARGE_BYTES, _QUIET_FACTOR_OF_LARGE = 64 << 10, 30
_STALE_SCOPES = f"""SELECT id FROM scopes WHERE version != summarised AND last_arrival_ms <= ? AND (
    last_arrival_ms <= ? OR {_LARGE_BYTES} > (
        SELECT coalesce(sum(length(body)), 0) FROM members JOIN chunks ON trace = name WHERE scope = scopes.id))
    ORDER BY id DESC LIMIT ?"""
_STALE_ROWS = f"{_ROWS} AND run_id IN ({_MEMBERS}) AND summary_version != {_VERSION} LIMIT ?"
_SAVE = f"""UPDATE runs SET summary_version = ?, case_id = ?, status = ?, started_at = ?, names = ?, summary = ?
    WHERE run_id = ? AND first_arrival_ms = ? AND ? = {_VERSION}"""
_MARK_SUMMARISED = """UPDATE scopes SET summarised = version WHERE id IN (?*) AND NOT EXISTS (
    SELECT 1 FROM members JOIN runs ON run_id = name
    WHERE members.scope = scopes.id AND state != 'deleted' AND summary_version != scopes.version)"""


@dataclass(frozen=True)
class RunFilter:
    status: str | None = None
    case_id: str | None = None
    emitter: str | None = None
    tool: str | None = None
    # Bounds on `started_at`, in its own form. `until` is exclusive.
    since: str | None = None
    until: str | None = None

    def __post_init__(self) -> None:
        # A case is also found by the name that its telemetry gave it.
        object.__setattr__(self, "case_id", self.case_id and as_case_id(self.case_id))

    def accepts(self, summary: Summary) -> bool:
        return (
            self.status in (None, summary["status"])
            and self.case_id in (None, summary["case_id"])
            and (self.emitter is None or self.emitter in summary["emitters"])
            and (self.tool is None or self.tool in summary["tools"])
            and (self.since is None or summary["started_at"] >= self.since)
            and (self.until is None or summary["started_at"] < self.until)
        )

    def narrowing(self) -> tuple[str, list[object]]:
        """A condition and its parameters: true for every current summary that it accepts, and few others."""
        tests = [
            ("started_at >= ?", self.since),
            ("started_at < ?", self.until),
            ("status = ?", self.status),
            ("case_id = ?", self.case_id),
            *(("names LIKE ? ESCAPE '!'", _containing(name)) for name in (self.emitter, self.tool) if name),
        ]
        given = [(test, value.replace("\0", "")) for test, value in tests if value]
        return " AND ".join(["status IS NOT NULL", *(test for test, _ in given)]), [value for _, value in given]


def _containing(name: str) -> str:
    return "%" + re.sub("[%_!]", r"!\g<0>", msgspec.json.encode(name).decode()) + "%"


@dataclass(frozen=True)
class Page:
    runs: list[Summary]
    # Gives the next page; None on the last.
    cursor: int | None


def summarise(document: dict[str, Json], report: dict[str, Json]) -> Summary:
    events = document["events"]
    calls = [event["data"]["name"] for event in events if event["type"] == "tool.call"]
    return {key: document[key] for key in ("run_id", "case_id", "started_at", "finished_at")} | {
        "status": report["status"],
        "ended": report["ended"],
        "sealed": report["sealed"],
        "events": len(events),
        "calls": len(calls),
        "errors": sum(event["type"] == "run.error" or event["data"].get("is_error", False) for event in events),
        "redactions": sum(report["redactions"].values()),
        "gaps": sum(finding["severity"] == "gap" for finding in report["findings"]),
        "emitters": list(dict.fromkeys(emitter["name"] for emitter in report["emitters"]))[:_MAX_NAMES],
        "tools": sorted(set(calls)),
    }


class _Row(NamedTuple):
    id: int
    run_id: str
    version: int
    summary_version: int
    first_arrival_ms: int
    summary: str | None


class Listing:
    def __init__(self, database: Database, summary_of: Callable[[str], Summary | None]) -> None:
        self._database, self._summary_of = database, summary_of

    def page(self, wanted: RunFilter, cursor: int | None, limit: int) -> Page:
        narrowing, parameters = wanted.narrowing()
        query = f"{_ROWS} AND id < ? AND (({narrowing}) OR summary_version != {_VERSION}) ORDER BY id DESC LIMIT ?"
        found: list[tuple[int, Summary]] = []
        before = _NO_CURSOR if cursor is None else cursor
        while len(found) <= limit:
            with self._database.read(snapshot=False) as connection:
                rows = [_Row(*row) for row in connection.rows(query, before, *parameters, limit + 1)]
            found += [(row_id, summary) for row_id, summary in self._current(rows) if wanted.accepts(summary)]
            if len(rows) <= limit:
                break
            before = rows[-1].id
        return Page([summary for _, summary in found[:limit]], found[limit - 1][0] if len(found) > limit else None)

    def refresh(self, limit: int, quiet_ms: int) -> int:
        """Summarises changed runs ahead of the next listing. Returns 0 once none is left."""
        quiet_since = now_ms() - quiet_ms, now_ms() - quiet_ms * _QUIET_FACTOR_OF_LARGE
        with self._database.read() as connection:
            if not (scopes := connection.column(_STALE_SCOPES, *quiet_since, limit)):
                return 0
            rows = [_Row(*row) for row in connection.rows(_STALE_ROWS, scopes, limit)]
        self._save(self._remade(rows), scopes)
        return len(rows) or len(scopes)

    def _current(self, rows: Sequence[_Row]) -> list[tuple[int, Summary]]:
        summaries: dict[_Row, Summary | None] = {}
        for row in rows:
            if row.version == row.summary_version and row.summary:
                # A damaged one is made again.
                with suppress(msgspec.DecodeError):
                    summaries[row] = msgspec.json.decode(row.summary, type=Summary)
        if remade := self._remade([row for row in rows if row not in summaries]):
            summaries |= remade
            # The list is right without them, so neither a full disk nor a long write may hold it up.
            with suppress(StoreUnavailableError):
                self._save(remade, [])
        return [(row.id, summary) for row in rows if (summary := summaries[row])]

    def _remade(self, rows: Sequence[_Row]) -> dict[_Row, Summary | None]:
        return {row: _dated(self._summary_of(row.run_id), row.first_arrival_ms) for row in rows}

    def _save(self, summaries: dict[_Row, Summary | None], scopes: list[int]) -> None:
        updates = [
            _update(row.run_id, row.first_arrival_ms, row.version, summary) for row, summary in summaries.items()
        ]
        with self._database.write(_SAVE_WAIT_SECONDS) as connection:
            connection.execute_many(_SAVE, updates)
            if scopes:
                connection.execute(_MARK_SUMMARISED, scopes)


def save_summary(connection: SqlConnection, run_id: str, first_arrival_ms: int, version: int, summary: Summary) -> None:
    """Does nothing unless the run's scope is at that version."""
    connection.execute(_SAVE, *_update(run_id, first_arrival_ms, version, _dated(summary, first_arrival_ms)))


def _dated(summary: Summary | None, first_arrival_ms: int) -> Summary | None:
    return summary and summary | {"received_at": timestamp(first_arrival_ms * 1_000_000)}


def _update(run_id: str, first_arrival_ms: int, version: int, summary: Summary | None) -> tuple[object, ...]:
    return version, *_columns(summary), run_id, first_arrival_ms, version


def _columns(summary: Summary | None) -> tuple[str | None, ...]:
    if not summary:
        return (None,) * 5
    names, whole = (msgspec.json.encode(part).decode() for part in (summary["emitters"] + summary["tools"], summary))
    return summary["case_id"], summary["status"], summary["started_at"], names, whole


def forget_summaries(connection: SqlConnection, scope_ids: list[int]) -> None:
    """For when they may hold what a sweep has just masked."""
    forget = "UPDATE runs SET status = NULL, names = NULL, summary = NULL"
    connection.execute(f"{forget} WHERE summary IS NOT NULL AND run_id IN ({_MEMBERS})", scope_ids)
