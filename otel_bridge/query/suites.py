"""Two suites of runs, compared case by case on the calls that they made."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from otel_bridge.display.entries import Entry
from otel_bridge.display.visible_text import as_text
from otel_bridge.processors.model.ids import CASE_ATTRIBUTE, UNASSIGNED_CASE
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.query.comparison import Comparison, compare
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.summary import Summary

CaseOutcome = Literal["differs", "varies", "unknown", "left_only", "right_only", "same"]
OUTCOME_MEANINGS: dict[CaseOutcome, str] = {
    "differs": "The suites made other calls.",
    "varies": "The case has several runs in one suite, and those made other calls.",
    "unknown": "No difference was seen, but a gap may hide one.",
    "left_only": "Only the left suite has the case.",
    "right_only": "Only the right suite has the case.",
    "same": "All its runs made the same calls, with the same arguments.",
}
_TOLD_BY_REPORTS = ("late_records", "run_not_ended")


class PartingCall(Struct):
    sequence: int
    name: str
    arguments: Json


class Parting(Struct):
    """The first call in which two runs differ. A side's call is null where it made none there."""

    left_run: str
    right_run: str
    left: PartingCall | None
    right: PartingCall | None


class CaseComparison(Struct):
    case: Annotated[str, Meta(description="Its id, or the value of the label that runs were paired by.")]
    name: Annotated[str, Meta(description="As its telemetry named it.")]
    outcome: CaseOutcome
    left_runs: Annotated[list[str], Meta(description="Newest first.")]
    right_runs: list[str]
    parting: Annotated[Parting | None, Meta(description="With `varies`, both its runs are of one suite.")] = None


class SuiteComparison(Struct):
    cases: Annotated[list[CaseComparison], Meta(description="By outcome, with those that differ first.")]
    counts: Annotated[dict[str, int], Meta(description="Of cases, by outcome.")]
    without_case: Annotated[int, Meta(description="Runs that name no case, and so were compared with none.")]
    unjudged: Annotated[int, Meta(description="Runs that were left out since the filters could not judge them.")] = 0


class SuiteRun(NamedTuple):
    run_id: str
    read: Callable[[str], Evidence]


class Suite:
    """Its runs by case, newest first. It holds no evidence."""

    def __init__(self, runs: Iterable[tuple[Summary, Callable[[str], Evidence]]], by: str | None) -> None:
        self.cases: dict[str, list[SuiteRun]] = {}
        self.names: dict[str, str] = {}
        self.without_case = 0
        for summary, read in runs:
            labels = summary["labels"]
            case = as_text(labels.get(by, UNASSIGNED_CASE)) if by else summary["case_id"]
            if case == UNASSIGNED_CASE:
                self.without_case += 1
                continue
            self.cases.setdefault(case, []).append(SuiteRun(summary["run_id"], read))
            self.names[case] = case if by else as_text(labels.get(CASE_ATTRIBUTE, case))


def compare_suites(left: Suite, right: Suite) -> SuiteComparison:
    names = left.names | right.names
    cases = [
        _compare_case(case, name, left.cases.get(case, []), right.cases.get(case, [])) for case, name in names.items()
    ]
    cases.sort(key=lambda case: (list(OUTCOME_MEANINGS).index(case.outcome), _natural_order(case.name)))
    counts: dict[str, int] = {each: sum(case.outcome == each for case in cases) for each in OUTCOME_MEANINGS}
    return SuiteComparison(cases, counts, left.without_case + right.without_case)


def _natural_order(name: str) -> list[tuple[int, str]]:
    """So that case-2 comes before case-10."""
    return [(len(part) if place % 2 else 0, part) for place, part in enumerate(re.split("([0-9]+)", name))]


def _compare_case(case: str, name: str, left: list[SuiteRun], right: list[SuiteRun]) -> CaseComparison:
    ids = [run.run_id for run in left], [run.run_id for run in right]
    if not (left and right):
        return CaseComparison(case, name, "left_only" if left else "right_only", *ids)
    standards, is_unknown = [], False
    for runs in (left, right):
        standard, parting, may_vary = _agreement(runs)
        if parting:
            return CaseComparison(case, name, "varies", *ids, parting)
        standards.append(standard)
        is_unknown |= may_vary
    comparison = compare(standards[0].events, standards[1].events)
    if parting := _parting(comparison, *standards):
        return CaseComparison(case, name, "differs", *ids, parting)
    return CaseComparison(case, name, "unknown" if is_unknown or _is_open(comparison, *standards) else "same", *ids)


def _agreement(runs: Sequence[SuiteRun]) -> tuple[Evidence, Parting | None, bool]:
    """The run that stands for them all, where another parts from it, and whether one may do so unseen."""
    readings = (run.read(run.run_id) for run in runs)
    standard = newest = next(readings)
    if newest.gaps:
        standard = next((evidence for evidence in readings if not evidence.gaps), newest)
    is_unknown = False
    for run in runs:
        if run.run_id != standard.run_id:
            comparison = compare(standard.events, (other := run.read(run.run_id)).events)
            if parting := _parting(comparison, standard, other):
                return standard, parting, is_unknown
            is_unknown |= _is_open(comparison, standard, other)
    return standard, None, is_unknown


def _is_open(comparison: Comparison, *runs: Evidence) -> bool:
    """The events can't tell of records that came after the seal, or that are still to come."""
    return comparison.calls == "unknown" or any(gap.id in _TOLD_BY_REPORTS for run in runs for gap in run.gaps)


def _parting(comparison: Comparison, left: Evidence, right: Evidence) -> Parting | None:
    if (place := comparison.first_other_call) is None:
        return None
    row = comparison.rows[place]
    return Parting(left.run_id, right.run_id, _call_of(row.left), _call_of(row.right))


def _call_of(entry: Entry | None) -> PartingCall | None:
    if not entry:
        return None
    return PartingCall(entry.event["sequence"], entry.event["data"]["name"], entry.event["data"]["arguments"])
