"""The list of runs, newest first. Each run's summary is kept, and made again once the run has changed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Row, Select, and_, bindparam, or_, select, true

from otel_bridge.errors import StoreUnavailableError
from otel_bridge.processors.model.contract import timestamp
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.store.database import Database
from otel_bridge.store.tables import State, runs

Summary = dict[str, Json]
MAX_PAGE = 500
_MAX_NAMES = 200
_STALE = runs.c.version != runs.c.summary_version
_SAVE = runs.update().where(runs.c.id == bindparam("row"), runs.c.version == bindparam("seen"))


@dataclass(frozen=True)
class RunFilter:
    status: str | None = None
    case_id: str | None = None
    emitter: str | None = None
    tool: str | None = None
    # Bounds on `started_at`, in its own form. `until` is exclusive.
    since: str | None = None
    until: str | None = None

    def accepts(self, summary: Summary) -> bool:
        return (
            self.status in (None, summary["status"])
            and self.case_id in (None, summary["case_id"])
            and (self.emitter is None or self.emitter in summary["emitters"])
            and (self.tool is None or self.tool in summary["tools"])
            and (self.since is None or summary["started_at"] >= self.since)
            and (self.until is None or summary["started_at"] < self.until)
        )

    def narrowing(self) -> ColumnElement[bool]:
        """True for every current summary that it accepts, and few others."""
        names = [msgspec.json.encode(name).decode() for name in (self.emitter, self.tool) if name]
        equal = [(runs.c.status, self.status), (runs.c.case_id, self.case_id)]
        return and_(
            runs.c.started_at >= self.since if self.since else true(),
            runs.c.started_at < self.until if self.until else true(),
            *(column == value.replace("\0", "") for column, value in equal if value),
            *(runs.c.names.contains(name, autoescape=True) for name in names),
        )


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


class Listing:
    def __init__(self, database: Database, summary_of: Callable[[str], Summary | None]) -> None:
        self._database, self._summary_of = database, summary_of

    def page(self, wanted: RunFilter, cursor: int | None, limit: int) -> Page:
        query = self._rows().where(or_(_STALE, and_(wanted.narrowing(), runs.c.status.is_not(None)))).limit(limit + 1)
        found: list[tuple[int, Summary]] = []
        while len(found) <= limit:
            with self._database.read() as connection:
                rows = connection.execute(query if cursor is None else query.where(runs.c.id < cursor)).all()
            found += [(row_id, summary) for row_id, summary in self._current(rows) if wanted.accepts(summary)]
            if len(rows) <= limit:
                break
            cursor = rows[-1].id
        return Page([summary for _, summary in found[:limit]], found[limit - 1][0] if len(found) > limit else None)

    def refresh(self, limit: int, quiet_since_ms: int) -> int:
        """Summarises changed runs ahead of the next listing. Returns how many."""
        with self._database.read() as connection:
            rows = connection.execute(
                self._rows().where(_STALE, runs.c.last_arrival_ms <= quiet_since_ms).limit(limit)
            ).all()
        self._current(rows)
        return len(rows)

    @staticmethod
    def _rows() -> Select[Any]:
        columns = (runs.c.run_id, runs.c.version, runs.c.summary_version, runs.c.first_arrival_ms, runs.c.summary)
        return select(runs.c.id, *columns).where(runs.c.state != State.DELETED.value).order_by(runs.c.id.desc())

    def _current(self, rows: Sequence[Row[Any]]) -> list[tuple[int, Summary]]:
        summaries, updates = [], []
        for row in rows:
            if row.version == row.summary_version:
                summary = msgspec.json.decode(row.summary)
            else:
                if summary := self._summary_of(row.run_id):
                    summary["received_at"] = timestamp(row.first_arrival_ms * 1_000_000)
                columns = {key: summary and summary[key] for key in ("case_id", "status", "started_at")}
                columns["names"] = summary and msgspec.json.encode(summary["emitters"] + summary["tools"]).decode()
                text = summary and msgspec.json.encode(summary).decode()
                updates.append(
                    {"row": row.id, "seen": row.version, "summary_version": row.version, "summary": text, **columns}
                )
            if summary:
                summaries.append((row.id, summary))
        if updates:
            # The list is right without them, so a full disk must not stop it.
            with suppress(StoreUnavailableError), self._database.write() as connection:
                connection.execute(_SAVE, updates)
        return summaries
