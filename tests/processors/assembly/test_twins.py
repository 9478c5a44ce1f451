"""Which spans tell of one model call, and which only look alike."""

import pytest

from tests.support.evidence import assembled, run_of, story
from tests.support.telemetry import Trace, assistant, user


@pytest.mark.parametrize("response_ids", [("r1", "r1"), ("r1", None), (None, None)])
def test_two_instrumentors_and_a_resent_batch_give_one_exchange(response_ids):
    trace = Trace()
    for offset, response_id in enumerate(response_ids):
        trace.chat(1 + offset / 10, [user("a")], assistant("b"), response_id=response_id, scope=f"scope{offset}")
    document, report = assembled(trace.exports() * 2)
    assert (story(document), report["inference_spans"]) == (["user: a", "assistant: b"], 1)


def test_a_model_that_repeats_its_response_id_loses_no_reply():
    trace = Trace()
    trace.chat(1, [user("a")], assistant("ok"), response_id="same")
    trace.chat(2, [user("a"), assistant("ok"), user("b")], assistant("ok"), response_id="same")
    assert story(run_of(trace)[0]) == ["user: a", "assistant: ok", "user: b", "assistant: ok"]


def test_twins_in_one_scope_are_folded_if_one_is_empty_or_in_another_dialect():
    trace = Trace()
    trace.chat(1, [user("q")], assistant("a"), system="s", end=2)
    trace.chat(1.1, end=1.9)
    flat = {
        "input_messages.0": ("system", "s"),
        "input_messages.1": ("user", "q"),
        "output_messages.0": ("assistant", "a"),
    }
    attributes = {
        f"llm.{at}.message.{key}": value
        for at, pair in flat.items()
        for key, value in zip(("role", "content"), pair, strict=True)
    }
    trace.span("llm", 1.2, 1.8, {"openinference.span.kind": "LLM", **attributes})
    document, report = run_of(trace)
    assert (story(document), report["status"]) == (["system: s", "user: q", "assistant: a"], "captured")
