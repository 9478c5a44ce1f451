"""Secrets in text that is streamed by hand."""

from otel_bridge import EvidenceCollector
from tests.redaction.fakes import fill, masked

TOKEN = fill("ghp_<a36>")


def around_a_result(first, second):
    observe = EvidenceCollector(run_id="run-1", case_id="case-1")
    observe.tool_call("c1", "search", {})
    observe.message_delta("assistant", first)
    observe.tool_result("c1", "search", "ok")
    observe.message_delta("assistant", second)
    events = observe.finalize()["events"]
    return [masked(event["data"].get("delta", event["type"])) for event in events if event["type"] != "lifecycle"]


def test_a_token_that_is_cut_by_a_result_goes_and_the_order_stays():
    assert around_a_result(f"Use {TOKEN[:17]}", f"{TOKEN[17:]} now") == ["tool.call", "Use █", "tool.result", " now"]


def test_a_new_sentence_after_a_result_is_no_part_of_a_secret():
    assert around_a_result(f"Use {TOKEN}", "Done, I think.") == ["tool.call", "Use █", "tool.result", "Done, I think."]
