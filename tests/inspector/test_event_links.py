from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.inspector.event_links import anchors_of, sequence_at
from tests.support.evidence import converted
from tests.support.telemetry import Trace, assistant, call, result, traces_body, user

TURNS = 5


def spans():
    """The user says the same in each turn, and each call has the same id."""
    trace, history = Trace(root=False), []
    for turn in range(TURNS):
        history = [*history, user("Go on.")]
        trace.chat(2 * turn, history, reply := assistant(f"Turn {turn}.", call("call-0", "step", turn=turn)))
        trace.tool(2 * turn + 1, "step", "call-0", {"turn": turn}, f"Did {turn}.")
        history += [reply, result("call-0", f"Did {turn}.")]
    return trace.spans


def events_of(some):
    return converted([("traces", traces_body(some))], "run-1")["run-1"].events


def words_of(event):
    return [event["data"].get(key) for key in ("text", "arguments", "result", "name")]


@given(st.sets(st.integers(0, 2 * TURNS - 1), min_size=1))
def test_a_link_made_early_never_leads_to_another_event_and_finds_each_that_is_one_of_a_kind(arrived):
    every = spans()
    early, whole = events_of([every[place] for place in arrived]), events_of(every)
    anchors = anchors_of(whole)
    assert len(set(anchors.values())) == len(whole)
    for sequence, anchor in anchors_of(early).items():
        found = sequence_at(anchor, anchors)
        assert found is None or words_of(whole[found]) == words_of(early[sequence])
        assert found is not None or not early[sequence]["data"].get("text", "").startswith("Turn")
