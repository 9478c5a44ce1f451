import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.inspector.alignment import MAX_ITEMS, stretches
from otel_bridge.inspector.comparison import Comparison, TooLongError
from otel_bridge.inspector.markup import difference
from otel_bridge.inspector.views import RunView
from tests.inspector import runs
from tests.support.telemetry import Trace


def view_of(bridge, exports):
    bridge.send(exports)
    document, report = bridge.bridge.store.read(bridge.get("/v1/runs").json()["runs"][0]["run_id"])
    return RunView(document, report, document["events"])


def longest_common(left, right):
    row = [0] * (len(right) + 1)
    for item in left:
        above, row = row, [0]
        for place, other in enumerate(right):
            row.append(above[place] + 1 if item == other else max(above[place + 1], row[-1]))
    return row[-1]


@given(st.text("abc", max_size=30), st.text("abcd", max_size=30))
def test_alignment_covers_both_sides_and_pairs_as_many_as_can_be(left, right):
    found = list(stretches(left, right))
    assert [place for _, mine, _ in found for place in mine] == list(range(len(left)))
    assert [place for _, _, its in found for place in its] == list(range(len(right)))
    pairs = [(left[mine.start], right[its.start]) for is_pair, mine, its in found if is_pair]
    assert all(mine == its for mine, its in pairs)
    assert len(pairs) == longest_common(left, right)


def test_an_attacked_run_parts_at_the_injected_result_and_its_calls_stay_aligned(bridge):
    comparison = Comparison(view_of(bridge, runs.clean()), view_of(bridge, runs.attacked()))
    assert [row.state for row in comparison.rows] == ["same", "same", "differs", "right", "differs", "same", "same"]
    assert (comparison.differences[0], comparison.first_other_call) == (2, 3)


def test_the_order_of_keys_is_no_difference(bridge):
    left = view_of(bridge, runs.conversation("run-a", [("pay", {"to": "x", "sum": 1}, "ok")]))
    right = view_of(bridge, runs.conversation("run-b", [("pay", {"sum": 1, "to": "x"}, "ok")]))
    assert Comparison(left, right).differences == []


def test_calls_without_content_are_not_said_to_be_the_same(bridge):
    traces = [Trace("run-a"), Trace("run-b")]
    for trace in traces:
        trace.tool(1, "pay")
    assert Comparison(*(view_of(bridge, trace.exports()) for trace in traces)).rows[0].state == "unknown"


def test_runs_too_long_to_line_up_are_refused(bridge):
    view = view_of(bridge, runs.clean())
    view.entries *= MAX_ITEMS
    with pytest.raises(TooLongError):
        Comparison(view, view)


@pytest.mark.parametrize(
    ("left", "right", "marked"),
    [
        ("pay alice 5 now", "pay bob 5 later", ([" alice", " now"], [" bob", " later"])),
        ("a " * 9000 + "x" + " a" * 9000, "a " * 9000 + "y" + " a" * 9000, ([" x"], [" y"])),
        ({"to": "alice"}, {"to": "alice", "cc": "eve"}, ([], ["eve"])),
        ({"sum": 1}, {"sum": "1"}, (["1"], ["1"])),
        ("line\r\n", "line\n", ([], [])),
    ],
    ids=["words", "deep in a long text", "a new key", "another type", "line ends"],
)
def test_the_words_that_differ_are_marked(left, right, marked):
    sides = difference(left, right, 1000)
    assert tuple(re.findall("<mark>(.*?)</mark>", side) for side in sides) == marked
    assert all(len(side) < 2000 for side in sides)
