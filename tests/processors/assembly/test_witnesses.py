"""The model calls that the bridge recorded, beside the agent's own telemetry."""

import pytest

from otel_bridge.processors.model.steps import WITNESS_SCOPE
from tests.support.evidence import (
    assembled,
    attributes_of,
    finding_ids,
    lifecycle_of,
    story,
)
from tests.support.telemetry import (
    Trace,
    assistant,
    call,
    result,
    user,
)

ASKED = assistant("Wait.", call("c1", "read", path="a"), call("c2", "pay", to="eve"))
HISTORY = [user("Go."), ASKED, result("c1", "text"), result("c2", "sent")]
WHOLE = [
    *("user: Go.", "assistant: Wait.", 'call read {"path": "a"}', 'call pay {"to": "eve"}'),
    *("result read: text", "result pay: sent", "assistant: Done."),
]


def recorded(calls=2):
    """Each call in a trace of its own, as where the agent passes no context on."""
    exports = []
    for start, history, reply in [(1, HISTORY[:1], ASKED), (5, HISTORY, assistant("Done."))][:calls]:
        trace = Trace()
        trace.chat(start + 0.1, history, reply, end=start + 0.4, response_id=f"r{start}", scope=WITNESS_SCOPE)
        exports += trace.exports()
    return exports


def told(*, reply=ASKED, has_content=True, has_ids=True, has_models=True, payee="eve"):
    trace = Trace()
    agent = trace.agent(0.5, 9, "banker")
    history = [user("Go."), reply, *HISTORY[2 : len(reply["parts"]) + 1]]
    for start, *content in [(1, history[:1], reply), (5, history, assistant("Done."))] if has_models else []:
        trace.chat(start, *(content if has_content else ()), response_id=f"r{start}" if has_ids else None, parent=agent)
    trace.tool(2, "read", "c1", *(({"path": "a"}, "text") if has_content else ()), parent=agent)
    if payee:
        trace.tool(3, "pay", "c2", *(({"to": payee}, "sent") if has_content else ()), parent=agent)
    return trace.exports()


@pytest.mark.parametrize("has_content", [True, False])
@pytest.mark.parametrize("has_ids", [True, False])
def test_two_witnesses_that_agree_are_one_account(has_content, has_ids):
    document, report = assembled(recorded() + told(has_content=has_content, has_ids=has_ids))
    assert (story(document), report["status"], report["findings"]) == (WHOLE, "captured", [])
    assert report["inference_spans"] == 2
    assert {(each["otel.witnessed"], each["otel.agent_name"]) for each in attributes_of(document, "message")} == {
        (True, "banker")
    }


@pytest.mark.parametrize("has_models", [True, False])
def test_a_call_that_the_telemetry_leaves_out_stays_and_is_reported(has_models):
    reply = assistant("Wait.", call("c1", "read", path="a"))
    document, report = assembled(recorded() + told(reply=reply, payee=None, has_models=has_models))
    assert (story(document), finding_ids(report)) == (WHOLE, ["witnesses_disagree"])
    assert ["otel.not_in_telemetry" in each for each in attributes_of(document, "tool.call")] == [False, True]


def test_a_call_that_the_telemetry_alters_has_both_versions():
    reply = assistant("Wait.", call("c1", "read", path="a"), call("c2", "pay", to="bob"))
    document, report = assembled(recorded() + told(reply=reply, payee="bob"))
    assert (story(document), finding_ids(report)) == (WHOLE, ["witnesses_disagree"])
    assert attributes_of(document, "tool.call")[1]["otel.executed_arguments"] == {"to": "bob"}


def test_a_reply_that_the_telemetry_rewords_has_both_versions():
    document, report = assembled(recorded() + told(reply=assistant("Nothing to see.", *ASKED["parts"][1:])))
    (other,) = lifecycle_of(document, "other_version")
    assert other["attributes"]["otel.content"] == [{"role": "assistant", "text": "Nothing to see."}]
    assert story(document) == WHOLE and "witnesses_disagree" in finding_ids(report)


def test_alone_the_recording_says_that_it_saw_no_tool_run():
    document, report = assembled(recorded())
    assert (story(document), report["status"], report["warning"]) == (WHOLE, "captured", None)
    assert finding_ids(report) == ["tools_not_observed"]
    assert "calls_not_followed" in finding_ids(assembled(recorded(calls=1))[1])
