"""Lists and counts the runs that a filter asks for. What is kept of a run is made again once the run has changed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import msgspec

from otel_bridge.errors import StoreUnavailableError
from otel_bridge.questions.facets import FLAGS, flag_bits
from otel_bridge.questions.inquiry import NO_SIGHTINGS, Inquiry, Sightings
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.run_filter import RunFilter, RunTotals
from otel_bridge.questions.sought import fingerprints_under
from otel_bridge.questions.summary import Summary
from otel_bridge.redaction.placeholder import Fingerprinter
from otel_bridge.store.database import Database, SqlConnection
from otel_bridge.store.narrowing import narrowing
from otel_bridge.store.recent import Recent
from otel_bridge.store.scoping import lock_scopes, now_ms
from otel_bridge.store.sketches import SketchTest
from otel_bridge.store.summaries import (
    OF_SCOPES,
    RUN_VERSIONS,
    VERSION,
    Listed,
    RunVersion,
    listed_of,
    mark_summarised,
    save_summaries,
)

MAX_PAGE = 500
_NO_CURSOR = 2**63 - 1
_SAVE_WAIT_SECONDS = 0.05
_SKETCHES_AT_ONCE = 1000
# With no more changed scopes than this, their runs are looked up. With more, every run is asked whether it has changed.
_FEW_SCOPES = 2000
_REMEMBERED, _USUAL_SKETCH_BYTES = 2000, 2048
_STALE = f"{RUN_VERSIONS} AND summary_version != {VERSION}"
_SUMMARIES = f"SELECT id, run_id, first_arrival_ms, {VERSION}, summary FROM runs WHERE id IN (?*)"
_FLAG_COUNTS = ", ".join(f"count(*) FILTER (WHERE flags & {flag_bits([flag])} != 0)" for flag in FLAGS)
# The inspector asks for this every few seconds. It reads only indexes.
_COUNTS_OF_ALL = f"SELECT (SELECT count(*) FROM facets), {_FLAG_COUNTS} FROM facets WHERE flags != 0"
# An agent pauses between its batches. A large run that was assembled in each pause would cost the square of its length.
_LARGE_BYTES, _QUIET_FACTOR_OF_LARGE = 64 << 10, 30
_QUIET_SCOPES = f"""SELECT id FROM scopes WHERE version != summarised AND last_arrival_ms <= ? AND (
    last_arrival_ms <= ? OR {_LARGE_BYTES} > (
        SELECT coalesce(sum(length(body)), 0) FROM members JOIN chunks ON trace = name WHERE scope = scopes.id))
    ORDER BY id DESC LIMIT ?"""


@dataclass(frozen=True)
class Page:
    runs: list[Summary]
    # Gives the next page; None on the last.
    cursor: int | None


class Listing:
    """Thread-safe."""

    def __init__(
        self, database: Database, key: bytes, evidence_of: Callable[[str], Evidence | None], *, read_only: bool
    ) -> None:
        self._database, self._key, self._evidence_of = database, key, evidence_of
        self._read_only = read_only
        # A list and its totals ask about the same runs, and the inspector asks again every few seconds.
        self._unsaved: Recent[tuple[Listed | None]] = Recent(_REMEMBERED)
        self._sightings: Recent[Sightings] = Recent(_REMEMBERED)

    def page(self, wanted: RunFilter, cursor: int | None, limit: int) -> Page:
        found = list(islice(self.matches(wanted, cursor, limit + 1), limit + 1))
        return Page([summary for _, summary in found[:limit]], found[limit - 1][0] if len(found) > limit else None)

    def matches(self, wanted: RunFilter, cursor: int | None, at_once: int) -> Iterator[tuple[int, Summary]]:
        """Newest first, each with the cursor that leads past it. No transaction stays open between them."""
        if wanted.unjudged and not wanted.asks_about_content:
            return
        inquiry = Inquiry(wanted, partial(fingerprints_under, self._key))
        may_hold = SketchTest(inquiry.sought) if inquiry.sought else None
        question = Fingerprinter(self._key)(repr((wanted.text, wanted.value, wanted.within, wanted.tool)))
        before = _NO_CURSOR if cursor is None else cursor
        while before:
            runs, before = self._candidates(wanted, may_hold, before, at_once)
            for run, (summary, sketch) in runs:
                look = partial(self._look, run, inquiry, question) if may_hold and may_hold(sketch) else _no_sightings
                if listed := inquiry.listed(summary, look):
                    yield run.id, listed

    def _candidates(
        self, wanted: RunFilter, may_hold: SketchTest | None, before: int, at_once: int
    ) -> tuple[list[tuple[RunVersion, Listed]], int]:
        """The next runs that may match, and the id that they reach down to: 0 if there are no more."""
        condition, parameters = narrowing(wanted)
        # With a join, PostgreSQL would go through all the newer sketches again for each batch.
        bits = "(SELECT bits FROM sketches WHERE sketches.id = facets.id)" if may_hold else "NULL"
        limit = _SKETCHES_AT_ONCE if may_hold else at_once
        with self._database.read() as connection:
            query = f"SELECT id, {bits} FROM facets WHERE id < ? AND {condition} ORDER BY id DESC LIMIT ?"
            rows = connection.rows(query, before, *parameters, limit)
            floor = rows[-1][0] if len(rows) == limit else 0
            stale = _stale_runs(connection, floor, before, at_once)
            floor = stale[-1].id if len(stale) == at_once else floor
            sketches = {
                row_id: sketch
                for row_id, sketch in rows
                if row_id >= floor and (not may_hold or wanted.unjudged or may_hold(sketch))
            }
            saved = connection.rows(_SUMMARIES, list(sketches.keys() - {run.id for run in stale}))
        runs: dict[RunVersion, Listed | None] = {}
        for *columns, summary in saved:
            run = RunVersion(*columns)
            try:
                runs[run] = Listed(msgspec.json.decode(summary or "", type=Summary), sketches[run.id])
            except msgspec.DecodeError:
                stale.append(run)
        runs |= self._remade(stale)
        return [(run, listed) for run in sorted(runs, reverse=True) if (listed := runs[run])], floor

    def _look(self, run: RunVersion, inquiry: Inquiry, question: str) -> Sightings:
        if not (sightings := self._sightings.get((run, question))):
            evidence = self._evidence_of(run.run_id)
            sightings = inquiry.sightings(evidence) if evidence else NO_SIGHTINGS
            self._sightings.put((run, question), sightings, 1)
        return sightings

    def count(self, wanted: RunFilter) -> RunTotals:
        """Of the runs that it lists. `unjudged` is left at 0."""
        totals = RunTotals()
        if wanted.unjudged and not wanted.asks_about_content:
            return totals
        if wanted.sought:
            for _, summary in self.matches(wanted, None, MAX_PAGE):
                totals.add(summary)
            return totals
        with self._database.read() as connection:
            stale = _stale_runs(connection, 0, _NO_CURSOR, _NO_CURSOR)
            matched, *flags = _counts(connection, wanted, but=stale)
        totals, inquiry = RunTotals(matched, 0, dict(zip(FLAGS, flags, strict=True))), Inquiry(wanted, None)
        for start in range(0, len(stale), MAX_PAGE):
            for listed in self._remade(stale[start : start + MAX_PAGE]).values():
                if listed and inquiry.listed(listed.summary, _no_sightings):
                    totals.add(listed.summary)
        return totals

    def totals(self, wanted: RunFilter) -> RunTotals:
        return replace(self.count(replace(wanted, unjudged=False)), unjudged=self.unjudged(wanted))

    def unjudged(self, wanted: RunFilter) -> int:
        return self.count(replace(wanted, unjudged=True)).matched

    def refresh(self, limit: int, quiet_ms: int) -> int:
        """Summarises changed runs ahead of the next listing. Returns 0 once none is left."""
        quiet_since = now_ms() - quiet_ms, now_ms() - quiet_ms * _QUIET_FACTOR_OF_LARGE
        with self._database.read() as connection:
            if not (scopes := connection.column(_QUIET_SCOPES, *quiet_since, limit)):
                return 0
            runs = [RunVersion(*row) for row in connection.rows(f"{_STALE} AND {OF_SCOPES} LIMIT ?", scopes, limit)]
        self._save({run: self._made(run) for run in runs}, scopes)
        return len(runs) or len(scopes)

    def _remade(self, runs: Sequence[RunVersion]) -> dict[RunVersion, Listed | None]:
        made = {run: (self._unsaved.get(run) or (self._made(run),))[0] for run in runs}
        try:
            if made:
                self._save(made, [])
        # The list is right without them, so neither a full disk nor a long write may hold it up.
        except StoreUnavailableError:
            for run, listed in made.items():
                self._unsaved.put(run, (listed,), 1 + len(listed.sketch if listed else b"") // _USUAL_SKETCH_BYTES)
        return made

    def _made(self, run: RunVersion) -> Listed | None:
        evidence = self._evidence_of(run.run_id)
        return listed_of(evidence, run.first_arrival_ms, with_sketch=not self._read_only) if evidence else None

    def _save(self, made: dict[RunVersion, Listed | None], scope_ids: list[int]) -> None:
        with self._database.write(_SAVE_WAIT_SECONDS) as connection:
            scopes = lock_scopes(connection, [run.run_id for run in made])
            save_summaries(connection, made)
            mark_summarised(connection, [*scope_ids, *(scope.id for scope in scopes.values())])


def _no_sightings() -> Sightings:
    return NO_SIGHTINGS


def _counts(connection: SqlConnection, wanted: RunFilter, *, but: list[RunVersion]) -> list[int]:
    """How many facets pass, and how many of those have each flag."""
    condition, parameters = narrowing(wanted)
    query = f"SELECT count(*), {_FLAG_COUNTS} FROM facets WHERE {condition}"
    [counts] = connection.rows(query, *parameters) if wanted.given else connection.rows(_COUNTS_OF_ALL)
    if not but:
        return list(counts)
    [left_out] = connection.rows(f"{query} AND id IN (?*)", *parameters, [run.id for run in but])
    return [count - less for count, less in zip(counts, left_out, strict=True)]


def _stale_runs(connection: SqlConnection, floor: int, before: int, limit: int) -> list[RunVersion]:
    """Those between two ids that have changed since they were summarised, newest first."""
    scopes = connection.column("SELECT id FROM scopes WHERE version != summarised LIMIT ?", _FEW_SCOPES + 1)
    if len(scopes) > _FEW_SCOPES:
        rows = connection.rows(f"{_STALE} AND id >= ? AND id < ? ORDER BY id DESC LIMIT ?", floor, before, limit)
    else:
        rows = connection.rows(f"{_STALE} AND {OF_SCOPES}", scopes) if scopes else []
    return sorted((RunVersion(*row) for row in rows if floor <= row[0] < before), reverse=True)[:limit]
