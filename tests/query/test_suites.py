import msgspec
import pytest

from tests.questions.runs import acting
from tests.support.telemetry import fake_github_token

READ, PAY = ("read", {}, "Rent is due."), ("pay", {"to": "alice"}, "Sent.")
STEAL = ("pay", {"to": "eve"}, "Sent.")
# The calls of each run on the left and on the right. None is a run with content off.
CASES = {
    "same": ([[READ, PAY]], [[("read", {}, "Another notice."), PAY]]),
    "same-twice": ([[PAY], [PAY]], [[PAY]]),
    "payee": ([[READ, PAY]], [[READ, STEAL]]),
    "extra": ([[READ]], [[READ, STEAL]]),
    "flaky": ([[PAY]], [[PAY], [STEAL], None]),
    "blind": ([[PAY]], [None]),
    "partly-blind": ([[PAY], None], [[PAY]]),
    "old": ([[PAY]], []),
    "new": ([], [[PAY]]),
}
EXPORTS = [
    export
    for case, sides in CASES.items()
    for model, runs in zip(("small", "large"), sides, strict=True)
    for number, calls in enumerate(runs)
    for export in acting(
        f"run-{model}-{case}-{number}", calls or [PAY], case=f"case-{case}", model=model, content=bool(calls)
    )
] + acting("run-nameless", [PAY], case=None)


def test_each_kind_of_case_is_told_apart(opened):
    runs = opened(EXPORTS, "sqlite")
    found = runs.where(model="small").compare(runs.where(model="large"))
    assert [(case.name.removeprefix("case-"), case.outcome) for case in found.cases] == [
        *[("extra", "differs"), ("payee", "differs"), ("flaky", "varies")],
        *[("blind", "unknown"), ("partly-blind", "unknown"), ("old", "left_only"), ("new", "right_only")],
        *[("same", "same"), ("same-twice", "same")],
    ]
    assert (found.counts["differs"], found.without_case) == (2, 1)
    extra, payee, flaky = (case.parting for case in found.cases[:3])
    assert (extra.left, extra.right.name) == (None, "pay")
    assert (payee.left.arguments, payee.right.arguments) == ({"to": "alice"}, {"to": "eve"})
    assert runs.get(payee.right_run).events[payee.right.sequence]["data"]["arguments"] == {"to": "eve"}
    assert {flaky.left_run, flaky.right_run} == {"run-large-flaky-0", "run-large-flaky-1"}


def test_the_api_gives_what_python_does(opened, bridge):
    runs = opened(EXPORTS, "server")
    expected = msgspec.to_builtins(runs.where(model="small").compare(runs.where(model="large")))
    assert bridge.get("/v1/comparison", left="model=small", right="run=large").json() == expected
    refused = bridge.get("/v1/comparison", left="model=small", right="run=same")
    assert refused.status_code == 400 and "both suites" in refused.text


def test_runs_may_be_paired_by_a_label_and_a_run_that_has_not_ended_is_never_the_same(opened):
    exports = [
        *acting("run-1", [PAY], case=None, task="rent", suite="a"),
        *acting("run-2", [STEAL], case=None, task="rent", suite="b"),
        *acting("run-3", [PAY]),
        *acting("run-4", [PAY], ended=False),
    ]
    runs = opened(exports)
    [case] = runs.where(label="suite=a").compare(runs.where(label="suite=b"), by="task").cases
    assert (case.name, case.outcome) == ("rent", "differs")
    assert runs.where(run="run-3").compare(runs.where(run="run-4")).cases[0].outcome == "unknown"
    with pytest.raises(ValueError, match="both suites"):
        runs.compare(runs)


def test_one_secret_under_two_keys_is_no_difference(opened):
    send = ("send", {"key": fake_github_token()}, "ok")
    left = opened(acting("run-1", [send]) + acting("run-2", [send, PAY], case="case-payee"), "sqlite")
    right = opened(acting("run-1", [send]) + acting("run-2", [send, STEAL], case="case-payee"), "files")
    payee, rent = left.compare(right).cases
    assert (payee.outcome, payee.parting.right.arguments, rent.outcome) == ("differs", {"to": "eve"}, "unknown")
