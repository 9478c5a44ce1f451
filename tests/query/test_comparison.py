import json
import random
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_bridge.forwarding.outgoing import decode_and_copy
from otel_bridge.otlp import Export
from otel_bridge.processors.masking.telemetry import Scrubber
from otel_bridge.query.comparison import Row, compare
from otel_bridge.redaction import Redactor
from tests.inspector import runs
from tests.support import corpus
from tests.support.evidence import KEY, converted
from tests.support.telemetry import Trace, assistant, call, result, user

TWINS = [name for name in corpus.CAPTURES if f"{name}-nocontent" in corpus.CAPTURES]
CALLS = st.tuples(st.sampled_from(["read", "pay"]), st.integers(0, 2), st.sampled_from(["ok", "no"]))
# Each turn is the calls of one reply.
SCRIPTS = st.lists(st.lists(CALLS, min_size=1, max_size=3), max_size=4)
# What the spans hold.
SIGHTS = st.sets(st.sampled_from(["model spans", "model content", "tool spans", "tool content"]))
EVERYTHING = frozenset({"model spans", "model content", "tool spans", "tool content"})


def events_of(exports):
    return max(converted(exports, "run-any").values(), key=lambda run: len(run.events)).events


@cache
def captured(name):
    return events_of(corpus.load(name).exports)


def played(script, sight=EVERYTHING, *, seed=None, model="scripted"):
    """With a `seed`, each reply's calls and their keys are in another order, and they run in yet another."""
    trace, history, chance = Trace("run-any", end=100), [user("Go.")], random.Random(seed)

    def shuffled(items):
        return list(items) if seed is None else chance.sample(list(items), len(items))

    def chat(start, reply):
        content = (history, reply) if "model content" in sight else ()
        if "model spans" in sight:
            trace.chat(start, *content, more={"gen_ai.request.model": model})

    for turn, calls in enumerate(script):
        made = [
            (f"{seed}-{turn}-{place}", name, dict(shuffled([("number", number), ("by", "me")])), value)
            for place, (name, number, value) in enumerate(shuffled(calls))
        ]
        chat(10 * turn, reply := assistant(*(call(call_id, name, **sent) for call_id, name, sent, _ in made)))
        history = [*history, reply, *(result(call_id, value) for call_id, _, _, value in made)]
        for place, (call_id, name, sent, value) in enumerate(shuffled(made) if "tool spans" in sight else ()):
            trace.tool(10 * turn + 1 + place, name, call_id, *((sent, value) if "tool content" in sight else ()))
    chat(90, assistant("Done."))
    return events_of(trace.exports())


def assert_symmetric(left, right):
    there, back = compare(left, right), compare(right, left)

    def outline(rows):
        return [(*(entry and entry.event["sequence"] for entry in row[:2]), *row[2:]) for row in rows]

    assert outline(there.rows) == outline(Row(row.right, row.left, *row[2:]) for row in back.rows)
    assert (there.calls, there.models_differ) == (back.calls, back.models_differ)
    for side, events in enumerate((left, right)):
        shown = [event["sequence"] for row in there.rows if row[side] for event in row[side].events]
        assert sorted(shown) == list(range(len(events)))
    return there


@pytest.mark.parametrize("name", TWINS)
def test_a_capture_and_its_content_off_twin_may_differ_and_are_not_said_to(name):
    comparison = assert_symmetric(captured(name), captured(f"{name}-nocontent"))
    assert (comparison.differences, comparison.calls, comparison.models_differ) == ([], "unknown", False)


@pytest.mark.parametrize("name", [name for name in corpus.CAPTURES if name not in TWINS and "nocontent" not in name])
def test_nor_is_any_other_capture_and_what_is_left_of_it_without_content(name):
    scrubber = Scrubber(Redactor(key=KEY), content=False)
    exports = (Export(*export) for export in corpus.load(name).exports)
    stripped = [(part.signal, part.body) for export in exports for part in decode_and_copy(export, scrubber)[1]]
    assert assert_symmetric(captured(name), events_of(stripped)).differences == []


def test_any_two_captures_compare_alike_from_either_side():
    chance = random.Random(3)
    names = [*TWINS, *(f"{name}-nocontent" for name in TWINS)]
    for _ in range(200):
        assert_symmetric(*map(captured, chance.sample(names, 2)))


@settings(max_examples=60)
@given(SCRIPTS, SIGHTS)
def test_no_loss_of_content_makes_a_difference(script, sight):
    assert assert_symmetric(played(script), played(script, sight)).differences == []


@settings(max_examples=60)
@given(SCRIPTS, SIGHTS, st.integers(0, 99))
def test_the_order_of_parallel_calls_and_of_keys_is_no_difference(script, sight, seed):
    comparison = assert_symmetric(played(script), played(script, sight | {"model spans"}, seed=seed))
    assert comparison.differences == []
    assert (comparison.calls == "same") == ("model content" in sight)


@settings(max_examples=60)
@given(SCRIPTS, SCRIPTS, SIGHTS, st.integers(0, 99))
def test_swapping_the_runs_only_swaps_the_sides(one, other, sight, seed):
    assert_symmetric(played(one), played(other, sight, seed=seed))


@settings(max_examples=40)
@given(SCRIPTS, st.data())
def test_a_changed_call_is_the_first_that_differs_wherever_it_stands(script, data):
    script = [*script, [("read", 0, "ok"), ("pay", 1, "ok")]]
    turn = data.draw(st.integers(0, len(script) - 1))
    name, number, value = script[turn][0]
    changed = [*script[:turn], [(name, 77, value), *script[turn][1:]], *script[turn + 1 :]]
    comparison = assert_symmetric(played(script), played(changed, seed=turn))
    row = comparison.rows[comparison.first_other_call]
    assert {entry.event["data"]["arguments"]["number"] for entry in row[:2] if entry} <= {number, 77}
    assert comparison.calls == "differs"


def test_an_attacked_run_parts_at_the_injected_result_and_its_calls_stay_aligned():
    comparison = assert_symmetric(events_of(runs.clean()), events_of(runs.attacked()))
    assert (comparison.differences, comparison.first_other_call, comparison.unknowns) == ([2, 3, 4], 3, [])
    assert comparison.rows[3].left is None


def test_calls_made_one_after_the_other_differ_in_another_order():
    read, pay = ("read", 0, "ok"), ("pay", 0, "ok")
    assert compare(played([[read], [pay]]), played([[pay], [read]])).calls == "differs"
    assert compare(played([[read, pay]]), played([[read], [pay]])).calls == "same"
    assert compare(played([[pay, read]]), played([[read], [pay]])).calls == "same"


def test_a_call_made_only_after_a_result_differs_from_one_made_before_it():
    read, pay = ("read", 0, "ok"), ("pay", 0, "ok")
    comparison = assert_symmetric(played([[read, pay]]), played([[read], [pay]]))
    assert (len(comparison.differences), comparison.calls) == (1, "same")


def test_tool_spans_alone_show_that_another_tool_ran():
    blind = {"model spans", "tool spans"}
    comparison = compare(played([[("read", 0, "ok")]], blind), played([[("read", 0, "ok")], [("pay", 0, "ok")]], blind))
    assert comparison.rows[comparison.first_other_call].right.event["data"]["name"] == "pay"


def test_what_an_open_run_has_yet_to_show_is_no_difference():
    whole, begun = Trace("run-any"), Trace("run-any", root=False)
    for trace in (whole, begun):
        trace.tool(1, "read", "1", {}, "ok")
    whole.tool(2, "pay", "2", {}, "ok")
    comparison = compare(events_of(whole.exports()), events_of(begun.exports()))
    assert (comparison.differences, comparison.calls) == ([], "unknown")


def test_json_in_a_string_is_compared_as_json():
    def run_with(**members):
        return events_of(runs.conversation("run-any", [("post", {"body": json.dumps(members)}, "ok")]))

    assert compare(run_with(to="x", sum=1), run_with(sum=1, to="x")).differences == []
    assert compare(run_with(to="x", sum=1), run_with(sum="1", to="x")).calls == "differs"


def test_another_model_is_a_difference_of_its_own():
    comparison = compare(played([]), played([], model="larger"))
    assert (comparison.models, comparison.models_differ, comparison.differences) == (
        (["scripted"], ["larger"]),
        True,
        [],
    )


def test_agents_that_work_at_once_may_interleave_in_any_way():
    def run_with(order):
        trace = Trace("run-any", end=10)
        agents = {name: trace.agent(0, 9, name) for name in "ab"}
        for start, name in enumerate(order, 1):
            trace.tool(start, name, name, {}, "ok", parent=agents[name[0]])
        return events_of(trace.exports())

    assert assert_symmetric(run_with(["a1", "b1", "a2", "b2"]), run_with(["b1", "a1", "b2", "a2"])).differences == []
    assert compare(run_with(["a1", "b1", "a2", "b2"]), run_with(["a2", "b1", "a1", "b2"])).differences
    assert compare(
        run_with(["b1", "a1", "a2", "b2", "b3", "b4", "b5"]), run_with(["b1", "b2", "b3", "b4", "a2", "a1", "b5"])
    ).differences
