"""Reads runs in one way, wherever they are. Here are the sources for a store and for OTLP files."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Protocol

from otel_bridge.display.figures import was_cut
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.sought import fingerprints_under
from otel_bridge.store import RunFilter, Store
from otel_bridge.store.listing import MAX_PAGE, Summary, summarise
from otel_bridge.store.tables import State

Object = dict[str, Json]
_EVERY_RUN = RunFilter()


class Source(Protocol):
    """Its methods raise ValueError or StoreError, with a message for the user."""

    name: str

    def summaries(self, wanted: RunFilter, page_size: int) -> Iterator[Summary]:
        """Newest first, through all pages."""

    def has(self, run_id: str) -> bool: ...

    def read(self, run_id: str) -> tuple[Object, Object]:
        """The document and the report."""

    def events(self, run_id: str) -> list[Object]:
        """Uncut."""

    def fingerprints(self, value: str) -> Collection[str]:
        """Those that the value bears where it was masked. Empty if this source can't tell."""


def evidence_of(source: Source, run_id: str) -> Evidence:
    document, report = source.read(run_id)
    events = source.events(run_id) if was_cut(report) else None
    return Evidence(document, report, events=events, fingerprints=source.fingerprints)


def newest_first(
    sources: Sequence[Source], wanted: RunFilter, page_size: int = MAX_PAGE
) -> Iterator[tuple[Source, Summary]]:
    lists = [zip(repeat(source), source.summaries(wanted, page_size)) for source in sources]
    return iter(heapq.merge(*lists, key=lambda pair: pair[1].get("received_at", ""), reverse=True))


def newest_runs(sources: Sequence[Source], limit: int, wanted: RunFilter = _EVERY_RUN) -> list[tuple[Source, Summary]]:
    return list(islice(newest_first(sources, wanted, min(limit, MAX_PAGE)), limit))


class StoreSource:
    def __init__(self, store: Store, location: Path | str) -> None:
        # A database's URL may hold a password.
        self._store, self.name = store, str(location) if isinstance(location, Path) else "the database"

    def summaries(self, wanted: RunFilter, page_size: int) -> Iterator[Summary]:
        page = self._store.list_runs(wanted, limit=page_size)
        yield from page.runs
        while page.cursor is not None:
            page = self._store.list_runs(wanted, cursor=page.cursor, limit=page_size)
            yield from page.runs

    def has(self, run_id: str) -> bool:
        return self._store.standing(run_id)[0] not in (None, State.DELETED)

    def read(self, run_id: str) -> tuple[Object, Object]:
        if not (found := self._store.read(run_id)):
            raise _no_evidence(run_id, self)
        return found

    def events(self, run_id: str) -> list[Object]:
        if not (run := self._store.run(run_id)):
            raise _no_evidence(run_id, self)
        return run.events

    def fingerprints(self, value: str) -> Collection[str]:
        return fingerprints_under(self._store.key, value)


def _no_evidence(run_id: str, source: Source) -> ValueError:
    return ValueError(f"There is no evidence of {run_id} in {source.name}.")


class FileSource:
    name = "these files"

    def __init__(self, runs: Iterable[Run], key: bytes) -> None:
        """`runs` are in order of their start, and were redacted under `key`."""
        self._key = key
        self._runs = {run.run_id: run for run in runs}

    def summaries(self, wanted: RunFilter, page_size: int) -> Iterator[Summary]:
        return filter(wanted.accepts, (summarise(*self.read(run_id)) for run_id in reversed(self._runs)))

    def has(self, run_id: str) -> bool:
        return run_id in self._runs

    def read(self, run_id: str) -> tuple[Object, Object]:
        return self._runs[run_id].document, self._runs[run_id].report

    def events(self, run_id: str) -> list[Object]:
        return self._runs[run_id].events

    def fingerprints(self, value: str) -> Collection[str]:
        return fingerprints_under(self._key, value)
