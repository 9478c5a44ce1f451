"""Reads runs in one way, wherever they are. Here are the sources for a store and for OTLP files."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from otel_bridge.display.figures import was_cut
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.inquiry import Inquiry, Sightings
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.run_filter import RunFilter, RunTotals
from otel_bridge.questions.sought import fingerprints_under
from otel_bridge.questions.summary import Summary, summarise
from otel_bridge.store import Store
from otel_bridge.store.tables import State

Object = dict[str, Json]


class NoEvidenceError(ValueError):
    """The source has no such run."""


class Source(Protocol):
    """Its methods raise ValueError or StoreError, with a message for the user."""

    name: str
    # Else `events` gives those of the document.
    keeps_uncut_events: bool = True

    def summaries(self, wanted: RunFilter, page_size: int) -> Iterator[Summary]:
        """Newest first, through all pages."""

    def totals(self, wanted: RunFilter) -> RunTotals: ...

    def count_unjudged(self, wanted: RunFilter) -> int: ...

    def has(self, run_id: str) -> bool: ...

    def read(self, run_id: str) -> tuple[Object, Object]:
        """The document and the report."""

    def events(self, run_id: str) -> list[Object]:
        """Uncut."""

    def fingerprints(self, value: str) -> Collection[str]:
        """Those that the value bears where it was masked. Empty if this source can't tell."""


def evidence_of(source: Source, run_id: str) -> Evidence:
    document, report = source.read(run_id)
    events = source.events(run_id) if source.keeps_uncut_events and was_cut(report) else None
    return Evidence(document, report, events=events, fingerprints=source.fingerprints)


class StoreSource(Source):
    def __init__(self, store: Store, location: Path | str = "") -> None:
        # A database's URL may hold a password.
        self._store, self.name = store, str(location) if isinstance(location, Path) else "the database"

    def summaries(self, wanted: RunFilter, page_size: int) -> Iterator[Summary]:
        return self._store.each_run(wanted, at_once=page_size)

    def totals(self, wanted: RunFilter) -> RunTotals:
        return self._store.totals(wanted)

    def count_unjudged(self, wanted: RunFilter) -> int:
        return self._store.count_unjudged(wanted)

    def has(self, run_id: str) -> bool:
        return self._store.standing(run_id)[0] not in (None, State.DELETED)

    def read(self, run_id: str) -> tuple[Object, Object]:
        if not (found := self._store.read(run_id)):
            raise no_evidence(run_id, self)
        return found

    def events(self, run_id: str) -> list[Object]:
        if not (run := self._store.run(run_id)):
            raise no_evidence(run_id, self)
        return run.events

    def fingerprints(self, value: str) -> Collection[str]:
        return fingerprints_under(self._store.key, value)


def no_evidence(run_id: str, source: Source) -> NoEvidenceError:
    return NoEvidenceError(f"There is no evidence of {run_id} in {source.name}.")


class ScannedSource(Source):
    """One that has no index, and so puts a question to each of its runs."""

    @abstractmethod
    def _summaries(self) -> Iterable[Summary]:
        """Of all its runs, newest first."""

    def summaries(self, wanted: RunFilter, page_size: int = 0) -> Iterator[Summary]:
        if wanted.unjudged and not wanted.asks_about_content:
            return
        inquiry = Inquiry(wanted, self.fingerprints)
        for summary in self._summaries():
            if listed := inquiry.listed(summary, partial(self._look, inquiry, summary["run_id"])):
                yield listed

    def _look(self, inquiry: Inquiry, run_id: str) -> Sightings:
        return inquiry.sightings(evidence_of(self, run_id))

    def totals(self, wanted: RunFilter) -> RunTotals:
        totals = RunTotals(unjudged=self.count_unjudged(wanted))
        for summary in self.summaries(replace(wanted, unjudged=False)):
            totals.add(summary)
        return totals

    def count_unjudged(self, wanted: RunFilter) -> int:
        return sum(1 for _ in self.summaries(replace(wanted, unjudged=True)))


class FileSource(ScannedSource):
    name = "these files"

    def __init__(self, runs: Iterable[Run], key: bytes) -> None:
        """`runs` are in order of their start, and were redacted under `key`."""
        self._key = key
        self._runs = {run.run_id: run for run in runs}

    def _summaries(self) -> Iterable[Summary]:
        return (summarise(evidence_of(self, run_id)) for run_id in reversed(self._runs))

    def has(self, run_id: str) -> bool:
        return run_id in self._runs

    def read(self, run_id: str) -> tuple[Object, Object]:
        if run_id not in self._runs:
            raise no_evidence(run_id, self)
        return self._runs[run_id].document, self._runs[run_id].report

    def events(self, run_id: str) -> list[Object]:
        return self._runs[run_id].events

    def fingerprints(self, value: str) -> Collection[str]:
        return fingerprints_under(self._key, value)
