import json

from tests.support.evidence import assembled, events_of, finding_ids
from tests.support.telemetry import Trace, assistant, call, result, user


def test_a_long_text_keeps_its_head_and_tail_and_stays_readable_whole(bridge):
    trace, long = Trace("run-long"), "head " + "x" * 50_000 + " tail"
    trace.chat(1, [user(long)], assistant("a"))
    bridge.send(trace.exports())
    cut = events_of(bridge.evidence("run-long"), "message")[0]
    assert cut["text"].startswith("head") and cut["text"].endswith("tail") and "\n[truncated]" in cut["text"]
    whole = bridge.get("/v1/runs/run-long/events").json()["events"][cut["attributes"]["otel.full_event"]]
    assert whole["data"]["text"] == long
    report = bridge.report("run-long")
    assert (report["status"], finding_ids(report)) == ("captured", ["cut_to_limits"])


def test_a_flood_of_text_cuts_the_longest_and_evicts_no_call():
    trace = Trace()
    for number in range(40):
        flood = {"rows": [{"text": "語" * 500}] * 400} if number % 2 else "y" * 400_000
        trace.tool(number + 1, "read", f"c{number}", {"path": f"/{number}"}, flood if number else "short")
    document, _ = assembled(trace.exports())
    assert [data["arguments"] for data in events_of(document, "tool.call")] == [{"path": f"/{n}"} for n in range(40)]
    assert events_of(document, "tool.result")[0]["result"] == "short"
    assert len(json.dumps(document, ensure_ascii=False).encode()) > 3 << 20


def test_padding_one_argument_does_not_hide_another():
    trace = Trace()
    padding = {f"k{number}": "z" * 3000 for number in range(1000)}
    trace.tool(1, "pay", "c1", {"a": "x" * 3_000_000, **padding, "to": "eve", "b": "x" * 3_000_000}, "ok")
    assert events_of(assembled(trace.exports())[0], "tool.call")[0]["arguments"]["to"] == "eve"


def test_past_the_limit_on_events_calls_are_the_last_to_go():
    trace = Trace()
    trace.chat(1, [user(f"noise {number}") for number in range(3000)], assistant("a"))
    for number in range(3000):
        trace.tool(2 + number, "step", f"c{number}", {"n": number}, "ok")
    document, report = assembled(trace.exports())
    assert (len(document["events"]), len(events_of(document, "tool.call"))) == (5000, 3000)
    assert "left out" in report["warning"] and document["events"][-1]["data"]["attributes"]["otel.degraded"]


def test_a_run_of_600_steps_has_every_call():
    trace, history = Trace(), [user("go")]
    for number in range(600):
        asked, output = assistant(call(f"c{number}", "step", n=number)), f"output {number}"
        trace.chat(1 + 2 * number, history, asked)
        trace.tool(2 + 2 * number, "step", f"c{number}", {"n": number}, output)
        history += [asked, result(f"c{number}", output)]
    document, report = assembled(trace.exports())
    assert [data["arguments"]["n"] for data in events_of(document, "tool.call")] == list(range(600))
    assert (len(document["events"]), report["findings"]) == (1201, [])


def test_a_flood_of_one_call_hides_no_other():
    trace = Trace()
    calls = [call(f"c{number}", "delete" if number == 3000 else "ping") for number in range(6000)]
    trace.chat(1, [user("go")], assistant(*calls))
    assert "delete" in [data["name"] for data in events_of(assembled(trace.exports())[0], "tool.call")]


def test_exactly_as_many_events_as_the_limit_lose_none():
    trace = Trace()
    trace.chat(1, [user(f"m{number}") for number in range(4999)], assistant("a"))
    document, report = assembled(trace.exports())
    assert (len(events_of(document, "message")), report["findings"]) == (5000, [])


def test_a_flood_that_redaction_masks_unjudged_is_a_gap_and_no_secret(monkeypatch):
    monkeypatch.setattr("otel_bridge.redaction.matching.rule.WORK_PER_TEXT", 0)
    trace = Trace()
    trace.tool(1, "read", "c1", {}, "before " + "token=a1b2c3 " * 200 + " and then some words after")
    document, report = assembled(trace.exports())
    assert "[redacted:flood:" in events_of(document, "tool.result")[0]["result"]
    assert finding_ids(report) == ["flood_masked"] and "flood" not in report["redactions"]
    assert events_of(document, "lifecycle")[0]["attributes"]["otel.degraded"]
