from tests.support.evidence import finding_ids, story
from tests.support.telemetry import Trace, assistant, traces_body, user


def listed(bridge):
    return sorted(run["run_id"] for run in bridge.get("/v1/runs").json()["runs"])


def test_the_nearest_name_wins_then_the_resource_then_the_header_then_the_trace(bridge):
    for on_span, on_resource, header, expected in [
        ("run-span", "run-resource", "run-header", "run-span"),
        (None, "run-resource", "run-header", "run-resource"),
        (None, None, "run-header", "run-header"),
        (None, None, None, None),
    ]:
        trace = Trace(on_span)
        trace.chat(1, [user("q")], assistant(str(expected)))
        bridge.send([("traces", traces_body(trace.spans, {"aibeat.run_id": on_resource}))], header)
        document = bridge.evidence(expected or f"run-{trace.id.hex()}")
        assert (story(document), document["case_id"]) == (["user: q", f"assistant: {expected}"], "case-unassigned")


def test_children_that_come_first_move_to_their_run_and_leave_no_other_behind(bridge):
    trace = Trace("run-late")
    trace.chat(1, [user("q")], assistant("a"), parent=trace.span("step", 0.5, 2))
    bridge.send([("traces", traces_body(trace.spans[1:]))])
    assert listed(bridge) == [f"run-{trace.id.hex()}"]
    bridge.send([("traces", traces_body(trace.spans[:1]))])
    assert listed(bridge) == ["run-late"]
    assert story(bridge.evidence("run-late")) == ["user: q", "assistant: a"]
    assert bridge.get(f"/v1/evidence/run-{trace.id.hex()}").status_code == 404


def test_a_trace_may_hold_runs_and_a_run_may_span_traces(bridge):
    shared, other = Trace(), Trace("run-a")
    for name in "ab":
        top = shared.span("case", 1, 5, {"aibeat.run_id": f"run-{name}", "aibeat.case_id": f"case-{name}"})
        shared.tool(2, name, None, {}, "ok", parent=top)
    other.tool(6, "later", None, {}, "ok")
    bridge.send(shared.exports() + other.exports())
    assert listed(bridge) == ["run-a", "run-b"]
    assert story(bridge.evidence("run-a"))[::2] == ["call a {}", "call later {}"]
    assert (story(document := bridge.evidence("run-b"))[::2], document["case_id"]) == (["call b {}"], "case-b")


def test_an_id_that_is_no_name_is_reported_and_the_next_rule_applies(bridge):
    trace = Trace(" ")
    trace.tool(1, "read", None, {}, "ok")
    bridge.send(trace.exports(), "run-fallback")
    assert (listed(bridge), finding_ids(bridge.report("run-fallback"))) == (
        ["run-fallback"],
        ["invalid_run_or_case_id"],
    )


def test_a_run_says_when_spans_of_its_trace_name_no_run(bridge):
    trace = Trace()
    trace.tool(1, "read", None, {}, "ok")
    bridge.send([("traces", traces_body(trace.spans[:1]))], "run-front")
    bridge.send([("traces", traces_body(trace.spans[1:]))])
    assert "unassigned_records" in finding_ids(bridge.report("run-front"))
