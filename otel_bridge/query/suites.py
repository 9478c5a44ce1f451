"""Two suites of runs, compared case by case on the calls that they made."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from otel_bridge.display.entries import Entry
from otel_bridge.display.visible_text import as_text
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.ids import CASE_ATTRIBUTE, UNASSIGNED_CASE
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.query.comparison import compare
from otel_bridge.query.sources import Source, evidence_of
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.summary import Summary
from otel_bridge.redaction.placeholder import PLACEHOLDER, placeholder

CaseOutcome = Literal["differs", "varies", "unknown", "left_only", "right_only", "same"]
OUTCOME_MEANINGS: dict[CaseOutcome, str] = {
    "differs": "The suites made other calls.",
    "varies": "Several runs of a case in one suite made other calls.",
    "unknown": "No difference was seen, but a gap may hide one.",
    "left_only": "Only the left suite has the case.",
    "right_only": "Only the right suite has the case.",
    "same": "The suites made the same calls, with the same arguments.",
}
# A run's events may not tell of records that came after its seal, or that are still to come.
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
    source: Source
    is_complete: bool

    def read(self) -> Evidence:
        return evidence_of(self.source, self.run_id)


class Suite:
    """Its runs by case, newest first. It holds no evidence."""

    def __init__(self, runs: Iterable[tuple[Source, Summary]], by: str | None) -> None:
        self.cases: dict[str, list[SuiteRun]] = {}
        self.names: dict[str, str] = {}
        self.without_case = 0
        for source, summary in runs:
            labels = summary["labels"]
            case = as_text(labels.get(by, UNASSIGNED_CASE)) if by else summary["case_id"]
            if case == UNASSIGNED_CASE:
                self.without_case += 1
                continue
            self.cases.setdefault(case, []).append(SuiteRun(summary["run_id"], source, summary["complete"]))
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
    (mine, others_of_mine), (its, others_of_its) = _split(left), _split(right)
    pairs = [*((mine, run) for run in others_of_mine), *((its, run) for run in others_of_its), (mine, its)]
    outcome: CaseOutcome = "same"
    for one, other in pairs:
        parting, is_open = _compare_runs(one, other)
        if parting:
            return CaseComparison(case, name, "differs" if other is its else "varies", *ids, parting)
        outcome = "unknown" if is_open else outcome
    return CaseComparison(case, name, outcome, *ids)


def _split(runs: list[SuiteRun]) -> tuple[SuiteRun, list[SuiteRun]]:
    """The run that stands for them all, which is the newest without a gap; and the others."""
    standard = next((run for run in runs if run.is_complete), runs[0])
    return standard, [run for run in runs if run is not standard]


def _compare_runs(left: SuiteRun, right: SuiteRun) -> tuple[Parting | None, bool]:
    """Where their calls part, and whether they may do so unseen."""
    mine, its = left.read(), right.read()
    comparison = compare(mine.events, its.events)
    is_open = comparison.calls == "unknown" or any(gap.id in _TOLD_BY_REPORTS for gap in mine.gaps + its.gaps)
    if comparison.calls == "differs" and left.source is not right.source:
        # Under two keys, one secret has two fingerprints.
        comparison, is_open = compare(_without_fingerprints(mine.events), _without_fingerprints(its.events)), True
    if (place := comparison.first_other_call) is None:
        return None, is_open
    row = comparison.rows[place]
    return Parting(left.run_id, right.run_id, _call_of(row.left, mine), _call_of(row.right, its)), is_open


def _without_fingerprints(events: list[Event]) -> list[Event]:
    text = PLACEHOLDER.sub(placeholder("secret", "0" * 12), msgspec.json.encode(events).decode())
    return msgspec.json.decode(text, type=list[Event])


def _call_of(entry: Entry | None, run: Evidence) -> PartingCall | None:
    if not entry:
        return None
    data = run.events[sequence := entry.event["sequence"]]["data"]
    return PartingCall(sequence, data["name"], data["arguments"])
