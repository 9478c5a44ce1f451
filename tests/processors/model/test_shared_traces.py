"""Attribution where the bridge has opened spans in a caller's trace, or a command names cases of its own."""

import itertools

from otel_bridge.processors.model.attribution import runs_of, strays_of
from otel_bridge.processors.model.steps import Kind, Step

NO_RUN = "run-trace"


def span(name, parent, start=5, kind=Kind.TOOL, **fields):
    return Step("trace", name, parent, start, start, kind, **fields)


def opened(name, parent="caller"):
    return span(name, parent, 2, Kind.OPENED, run_id=f"run-{name}")


def owners(*steps):
    """By span, and the same in any order."""
    found = [
        {step.span_id: owner for step, owner in zip(order, runs_of(order), strict=True) if step.kind != Kind.OPENED}
        for order in itertools.permutations(steps)
    ]
    assert all(each == found[0] for each in found)
    return found[0]


def strays(*steps):
    return {run_id: [step.span_id for step in found] for run_id, found in strays_of(steps, runs_of(steps)).items()}


def test_a_span_belongs_to_the_run_that_was_opened_above_it_and_the_callers_own_to_none():
    steps = (
        opened("a"),
        opened("b"),
        span("top", "a"),
        span("inner", "top"),
        span("other", "b"),
        span("judge", "caller"),
    )
    assert owners(*steps) == {"top": "run-a", "inner": "run-a", "other": "run-b", "judge": NO_RUN}
    assert strays(*steps) == {"run-a": [], "run-b": []}


def test_an_orphan_is_the_only_runs_unless_it_came_first_or_hangs_beside_the_caller():
    steps = opened("a"), span("hung", "unsent"), span("early", "unsent", 1), span("caller", "suite"), span("x", "suite")
    assert owners(*steps) == {"hung": "run-a", "early": NO_RUN, "caller": NO_RUN, "x": NO_RUN}


def test_among_several_runs_an_orphan_is_never_guessed_and_is_a_gap_of_those_without_a_root():
    steps = opened("a"), opened("b"), span("top", "a"), span("hung", "unsent")
    assert owners(*steps)["hung"] == NO_RUN
    assert strays(*steps) == {"run-a": [], "run-b": ["hung"]}
    assert strays(*steps, span("other", "b")) == {"run-a": ["hung"], "run-b": ["hung"]}


def test_a_run_that_another_runs_agent_starts_keeps_its_spans():
    steps = opened("outer", ""), span("ask", "outer"), opened("inner", "ask"), span("work", "inner")
    assert owners(*steps) == {"ask": "run-outer", "work": "run-inner"}


def test_an_export_that_leaves_its_case_unassigned_has_a_run_for_each_case_that_it_names():
    def steps(case_id):
        export = {"export_run_id": "run-1", "export_case_id": case_id}
        cases = [span(name, "", case_id=f"case-{name}", **export) for name in "ab"]
        return *cases, span("tool", "b", **export), span("setup", "", **export)

    split = {"a": "run-1-case-a", "b": "run-1-case-b", "tool": "run-1-case-b", "setup": "run-1"}
    assert owners(*steps("case-unassigned")) == split
    assert set(owners(*steps("case-chosen")).values()) == {"run-1"}
