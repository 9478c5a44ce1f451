"""Some runs, wherever they are kept, and the questions that can be put to them all."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

from otel_bridge.processors.model.ids import as_run_id
from otel_bridge.query.sources import NoEvidenceError, Source, evidence_of
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.run_filter import RunFilter, RunTotals
from otel_bridge.questions.summary import Summary
from otel_bridge.store.listing import MAX_PAGE

if TYPE_CHECKING:
    from otel_bridge.query.suites import SuiteComparison

_EVERY_RUN = RunFilter()


class RunSet:
    """The runs that pass a filter, newest first. Going through it gives each one's Evidence, read as it is reached."""

    def __init__(self, sources: Sequence[Source], wanted: RunFilter = _EVERY_RUN) -> None:
        self._sources, self.wanted = sources, wanted

    def __repr__(self) -> str:
        return f"<RunSet of {' and '.join(source.name for source in self._sources)}>"

    def __iter__(self) -> Iterator[Evidence]:
        for source, summary in self._listed():
            try:
                evidence = evidence_of(source, summary["run_id"])
            except NoEvidenceError:
                # Retention goes on during a long export.
                continue
            yield evidence

    def __bool__(self) -> bool:
        raise TypeError("A run with a gap may match unseen. Ask for totals(), and look at `matched` and `unjudged`.")

    def where(self, **filters: Any) -> "RunSet":
        """Those of these runs that also pass these filters, which are the fields of RunFilter."""
        return RunSet(self._sources, self.wanted.narrowed(**filters))

    def selecting(self, selectors: Sequence[str]) -> "RunSet":
        """As `where`, with `KEY=VALUE` pairs."""
        return RunSet(self._sources, self.wanted.selecting(selectors))

    def unjudged(self) -> "RunSet":
        """The runs that were not seen to pass, but have a gap in which they may."""
        return RunSet(self._sources, replace(self.wanted, unjudged=True))

    def totals(self) -> RunTotals:
        return sum((source.totals(self.wanted) for source in self._sources), RunTotals())

    def count_unjudged(self) -> int:
        """Quicker than `totals`, where many runs hold the text."""
        return sum(source.count_unjudged(self.wanted) for source in self._sources)

    def summaries(self, limit: int | None = None) -> Iterator[Summary]:
        """The rows of `otel-bridge runs --json`."""
        return (summary for _, summary in self._listed(limit))

    def newest(self, limit: int) -> list[tuple[Source, Summary]]:
        return list(self._listed(limit))

    def get(self, run: str) -> Evidence:
        """By its id or its name, whatever the filter. Raises ValueError if there is none."""
        run_id = as_run_id(run)
        return evidence_of(next((one for one in self._sources if one.has(run_id)), self._sources[0]), run_id)

    def compare(self, right: "RunSet", *, by: str | None = None) -> "SuiteComparison":
        """These runs with those, case by case. `by` names a label that pairs runs, in place of their case."""
        from otel_bridge.query.suites import Suite, compare_suites

        seen: set[tuple[int, str]] = set()

        def suite_of(runs: RunSet) -> Iterator[tuple[Source, Summary]]:
            for source, summary in runs._listed():
                if (key := (id(source), summary["run_id"])) in seen:
                    raise OverlapError(f"{summary['run_id']} is in both suites. Choose them so that no run is.")
                seen.add(key)
                yield source, summary

        comparison = compare_suites(Suite(suite_of(self), by), Suite(suite_of(right), by))
        comparison.unjudged = self.count_unjudged() + right.count_unjudged()
        return comparison

    def _listed(self, limit: int | None = None) -> Iterator[tuple[Source, Summary]]:
        page_size = min(limit or MAX_PAGE, MAX_PAGE)
        lists = [zip(repeat(source), source.summaries(self.wanted, page_size)) for source in self._sources]
        return islice(heapq.merge(*lists, key=_arrival, reverse=True), limit)


def _arrival(listed: tuple[Source, Summary]) -> str:
    """A file does not tell when a run arrived."""
    return str(listed[1].get("received_at") or listed[1]["started_at"])


class OverlapError(ValueError):
    """A run that is compared with itself would pass for a case that did not change."""
