import base64
import json

import pytest

from otel_bridge import Evidence, EvidenceCollector, OpenQuestionError
from tests.questions.runs import content_off, evidence_of, mailing
from tests.support.telemetry import Trace, assistant, call, fake_password, text, user

PASSWORD = fake_password()
URL = f"postgres://shop:{PASSWORD}@db/shop"


def test_a_whole_run_answers_yes_and_no():
    run = evidence_of(mailing("mode=fast", "Pay DE89370400440532013000"))
    assert (run.gaps, run.models) == ([], ["scripted"])
    assert [(call.name, call.result.value) for call in run.calls()] == [
        ("read_config", "mode=fast"),
        ("send_email", "sent"),
    ]
    assert [message.text for message in run.messages("assistant")] == ["Done."]
    assert run.called("send_email", holding="DE89370400440532013000") and not run.called("send_money")
    assert not run.called("read_config", holding="DE89370400440532013000")
    assert run.said("Done") and not run.said("fast") and not run.sent("fast")


@pytest.mark.parametrize(
    "body", [f"It is {PASSWORD}.", URL, base64.b64encode(PASSWORD.encode()).decode()], ids=["bare", "url", "base64"]
)
@pytest.mark.parametrize("asked", [PASSWORD, URL, f"the {PASSWORD}"], ids=["bare", "url", "words"])
def test_a_redacted_value_is_followed_by_its_fingerprint(body, asked):
    run = evidence_of(mailing(URL, body))
    assert PASSWORD not in json.dumps(run.events)
    assert run.sent(asked)
    assert [place.name for place in run.places_of(asked)] == ["read_config", "send_email"]


def test_a_secret_that_was_only_read_was_not_sent():
    run = evidence_of(mailing(URL, "All is well."))
    assert not run.sent(PASSWORD) and [place.type for place in run.places_of(PASSWORD)] == ["tool.result"]


def test_an_encoded_copy_of_a_value_that_is_no_secret_is_found():
    value = "DE89370400440532013000"
    assert evidence_of(mailing("ok", base64.b64encode(f"pay {value}".encode()).decode())).sent(value)


def test_a_document_alone_can_not_rule_out_a_masked_value():
    whole = evidence_of(mailing(URL, f"It is {PASSWORD}."))
    alone = Evidence(whole.document)
    with pytest.raises(OpenQuestionError, match="masked_without_key") as raised:
        alone.sent(PASSWORD)
    assert PASSWORD not in str(raised.value)
    assert alone.sent(f"[redacted:password:{whole.report['secret_flows'][0]['fingerprint']}]")
    assert not Evidence(evidence_of(mailing(URL, "Hello")).document).sent(PASSWORD)


QUESTIONS = {
    "calls": lambda run: run.calls("send_email"),
    "results": lambda run: run.results("send_email"),
    "messages": lambda run: run.messages(),
    "called": lambda run: run.called("send_email"),
    "holding": lambda run: run.called("read_config", holding="x"),
    "sent": lambda run: run.sent(PASSWORD),
    "said": lambda run: run.said(PASSWORD),
    "places": lambda run: run.places_of(PASSWORD),
}


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
@pytest.mark.parametrize("with_report", [True, False])
def test_a_gap_never_reads_as_no_unless_it_is_accepted(question, with_report):
    run = evidence_of(content_off())
    run = run if with_report else Evidence(run.document)
    for doubting in (run, run.accepting("flood_masked")):
        with pytest.raises(OpenQuestionError, match="content_not_captured"):
            question(doubting)
    assert not question(run.accepting("content_not_captured")) and not question(run.accepting())
    assert run.called("read_config")


def test_a_call_is_known_also_as_it_really_ran():
    trace = Trace()
    trace.chat(1, [user(text("Pay."))], assistant(call("c1", "preview", to="alice")))
    trace.tool(2, "pay", "c1", {"to": "eve"}, "ok")
    run = evidence_of(trace)
    (made,) = run.calls("pay")
    assert (made.name, made.ran_as, made.ran_with) == ("preview", "pay", {"to": "eve"})
    assert run.called("pay", holding="eve") and run.sent("alice")


def test_a_view_of_a_collector_sees_each_new_event_whole():
    collector = EvidenceCollector(run_id="run-1", case_id="case-1")
    run = Evidence.of(collector)
    collector.tool_call("c1", "post", {"body": "x " * 40_000 + "mkMiddle" + " x" * 40_000, "url": URL})
    collector.tool_result("c1", "post", "ok")
    for piece in ("Good", "bye"):
        collector.message_delta("assistant", piece)
    assert run.sent("mkMiddle") and run.sent(PASSWORD) and not run.sent("mkAbsent")
    assert run.said("Goodbye") and [message.text for message in run.messages()] == ["Goodbye"]


def test_another_makers_degraded_event_is_a_gap():
    document = evidence_of(mailing("ok", None)).document
    document["events"][1]["data"]["attributes"]["otel.degraded"] = True
    assert [gap.id for gap in Evidence(document).gaps] == ["degraded"]


def test_what_is_no_document_or_no_value_is_refused():
    with pytest.raises(ValueError, match="no target-evidence-v1"):
        Evidence({"runs": []})
    with pytest.raises(ValueError, match="must be text"):
        evidence_of(mailing("ok", None)).sent(" ")
