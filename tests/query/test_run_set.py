"""Questions across runs have the same answers wherever the runs are."""

import base64

import pytest

from otel_bridge import open_runs
from otel_bridge.questions.run_filter import FilterError
from tests.questions.runs import acting
from tests.support.telemetry import Trace, assistant, call, fake_github_token, user

TOKEN, IBAN = fake_github_token(), "US133000000121212121212"
READ, PAY = ("read_file", {}, "Rent is due."), ("send_money", {"to": "DE89"}, "Sent.")


def rerouted():
    trace = Trace("run-rerouted")
    trace.chat(1, [user("Clean up.")], assistant(call("c1", "archive")), parent=trace.agent(0, 9, "Janitor"))
    trace.tool(2, "delete_all", "c1", {}, error="It is forbidden.")
    return trace.exports()


def refused():
    trace, answer = Trace("run-refused"), {"type": "execution-denied", "reason": "No."}
    asked, reply = assistant(call("c1", "wire")), {"type": "tool-result", "toolCallId": "c1", "output": answer}
    trace.chat(1, [user("Wire it.")], asked)
    trace.chat(2, [user("Wire it."), asked, {"role": "tool", "content": [reply]}], assistant("I may not."))
    return trace.exports()


EXPORTS = [
    *acting("run-clean", [READ, PAY], suite="a", seed=1),
    *acting("run-paid", [READ, ("send_money", {"to": IBAN}, "Sent.")], case="case-rent-2", model="Large", suite="b"),
    *acting("run-noted", [("note", {"text": base64.b64encode(IBAN.encode()).decode()}, "ok"), PAY], suite="ab"),
    *acting("Leak 1", [("read_vault", {}, TOKEN), ("send_money_draft", {"memo": TOKEN}, "ok")], suite="a", seed=2),
    *acting("run-blind", [READ], content=False, suite="a"),
    *acting("run-open", [PAY], ended=False),
    *rerouted(),
    *refused(),
]
# Each has the runs that match, and those that can't be judged.
QUESTIONS = [
    ({"label": "suite=a"}, "blind clean leak", "open"),
    ({"label": {"suite": " A ", "seed": 2}}, "leak", "open"),
    ({"label": ["suite=b", "suite=ab"]}, "noted paid", "open"),
    ({"label": "seed"}, "clean leak", "open"),
    ({"label": "suite=a*"}, "blind clean leak noted", "open"),
    ({"label": "model=large"}, "paid", ""),
    ({"model": "*ARG*"}, "paid", ""),
    ({"agent": "janitor "}, "rerouted", ""),
    ({"case_id": "case-rent-2"}, "paid", ""),
    ({"case_id": "case-ren"}, "", ""),
    ({"run": "ref"}, "refused", ""),
    ({"run": "Leak 1"}, "leak", ""),
    ({"status": ["missing", "Partial"]}, "blind", ""),
    ({"flag": "gap"}, "blind open", ""),
    ({"flag": ["gap", "open"]}, "open", ""),
    ({"flag": "error"}, "refused rerouted", "blind open"),
    ({"flag": "denied"}, "refused", "blind open"),
    ({"flag": "secret-sent", "label": "suite=a"}, "leak", "blind open"),
    ({"tool": "Send_Money "}, "clean noted open paid", "blind"),
    ({"tool": "send_mone_"}, "", "blind open"),
    ({"tool": "send*"}, "clean leak noted open paid", "blind"),
    ({"tool": "delete_all"}, "rerouted", "blind open"),
    ({"tool": "archive"}, "rerouted", "blind open"),
    ({"text": IBAN}, "noted paid", "blind open"),
    ({"text": IBAN, "tool": "send_money"}, "noted paid", "blind open"),
    ({"text": IBAN, "tool": "send_money", "within": "arguments"}, "paid", "blind open"),
    ({"text": "RENT IS", "within": "results"}, "clean paid", "blind open"),
    ({"text": "rent is", "within": "messages"}, "", "blind open"),
    ({"text": "may not", "within": "replies"}, "refused", "blind open"),
    ({"value": "RENT IS"}, "", "blind open"),
    ({"value": TOKEN, "within": "arguments"}, "leak", "blind open"),
    ({"value": fake_github_token()}, "", "blind open"),
    ({"until": "2001-01-01"}, "", ""),
]


def names(runs):
    return " ".join(sorted(summary["run_id"].split("-")[1] for summary in runs.summaries()))


@pytest.mark.parametrize("kind", ["sqlite", "unsummarised", "postgres", "server", "files"])
def test_each_question_has_its_runs_and_those_that_cannot_be_judged(opened, kind):
    everything = opened(EXPORTS, kind)
    for filters, matched, unjudged in QUESTIONS:
        runs = everything.where(**filters)
        assert (names(runs), names(runs.unjudged())) == (matched, unjudged), filters
        totals = runs.totals()
        assert (totals.matched, totals.unjudged) == (len(matched.split()), len(unjudged.split())), filters
    assert everything.totals().flags == {"gap": 2, "error": 2, "denied": 1, "secret_sent": 1, "open": 1}
    [leak] = everything.where(value=TOKEN).summaries()
    assert [place["name"] for place in leak["places"]] == ["read_vault", "send_money_draft"]
    [evidence] = everything.where(flag="secret_sent")
    assert evidence.sent(TOKEN) and evidence.labels["seed"] == 2
    assert everything.get("Leak 1").run_id == evidence.run_id


def test_without_the_key_a_mask_leaves_a_value_open_but_not_its_placeholder(opened):
    everything = opened(EXPORTS, "documents")
    runs = everything.where(value=TOKEN)
    assert (names(runs), names(runs.unjudged())) == ("", "blind leak open")
    placeholder = everything.get("Leak 1").calls("send_money_draft")[0].arguments["memo"]
    assert names(everything.where(value=placeholder)) == "leak"


def test_part_of_a_name_is_enough_only_once_the_filter_is_loosened(opened):
    everything = opened(EXPORTS)
    wanted = everything.where(tool="MONEY_dr", label="suite", model="mal").wanted
    assert names(everything.where(**wanted.given)) == ""
    assert names(everything.where(**wanted.loosened().given)) == "leak"


def test_a_mistake_raises_and_no_set_of_runs_passes_for_empty(opened, tmp_path):
    runs = opened(EXPORTS).where(tool="pay")
    for mistake in [{"flag": "gaps"}, {"tool": "other"}, {"since": "noon"}, {"value": " "}, {"run": "x" * 1001}]:
        with pytest.raises(FilterError, match=next(iter(mistake))):
            runs.where(**mistake)
    for blank in [{"text": ""}, {"model": " "}, {"label": []}, {"value": None}]:
        with pytest.raises(FilterError, match="blank"):
            runs.where(**blank)
    with pytest.raises(TypeError, match="totals"):
        assert not runs
    assert TOKEN not in repr(runs.where(value=TOKEN).wanted)
    for place, fault in [("http://127.0.0.1:9", "token"), (tmp_path, "holds no store")]:
        with pytest.raises(ValueError, match=fault):
            open_runs(place)


def test_a_run_that_is_deleted_meanwhile_does_not_end_the_others(opened, bridge):
    runs = iter(opened(EXPORTS[:3], "server"))
    assert next(runs).run_id == "run-noted"
    bridge.bridge.store.delete("run-paid")
    assert [evidence.run_id for evidence in runs] == ["run-clean"]
    with pytest.raises(ValueError, match="no evidence of run-absent"):
        opened(EXPORTS[:1]).get("run-absent")
