"""Histories that were trimmed, summarised, cut or retried, or that come in several carriers."""

import json

import pytest

from tests.support.evidence import assembled, events_of, finding_ids, story
from tests.support.telemetry import Trace, assistant, call, message, result, user


def told(trace):
    return story(assembled(trace.exports())[0])


def conversation(*exchanges):
    trace = Trace()
    for number, (history, reply) in enumerate(exchanges):
        trace.chat(1 + number, history, reply)
    return trace


def system(words):
    return message("system", words)


def test_old_words_after_a_summary_are_a_new_turn():
    trace = conversation(([user("yes")], assistant("done")), ([user("summary"), user("yes")], assistant("again")))
    assert told(trace) == ["user: yes", "assistant: done", "user: summary", "user: yes", "assistant: again"]


def test_a_summary_among_the_instructions_repeats_neither_them_nor_the_question():
    trace = conversation(
        ([system("rules"), user("go")], assistant(call("c1", "ls"))),
        ([system("rules"), system("summary"), user("go")], assistant("done")),
    )
    assert told(trace) == ["system: rules", "user: go", "call ls {}", "system: summary", "assistant: done"]


def test_an_edited_reply_under_new_instructions_does_not_repeat_the_turn_before():
    trace = conversation(
        ([system("one"), user("a")], assistant("no")),
        ([system("two"), user("a"), assistant("yes"), user("b")], assistant("well")),
    )
    assert told(trace)[3:] == ["system: two", "assistant: yes", "user: b", "assistant: well"]


@pytest.mark.parametrize("call_id", ["c0", None])
def test_equal_results_sent_alone_each_answer_their_own_call(call_id):
    poll, answer = assistant(call(call_id, "poll")), [result(call_id, "busy")]
    trace = conversation(([user("go")], poll), (answer, poll), (answer, assistant("gave up")))
    assert told(trace) == ["user: go", *["call poll {}", "result poll: busy"] * 2, "assistant: gave up"]


def test_results_sent_alone_answer_the_open_turn_and_not_an_old_one_with_the_same_ids():
    both, ok = assistant(call("c0", "a"), call("c1", "b")), [result("c0", "ok"), result("c1", "ok")]
    trace = conversation(
        *(([user("one")], both), (ok, assistant(call("c0", "a"))), (ok[:1], assistant("done"))),
        *(([user("two")], both), (ok, assistant("done"))),
    )
    assert told(trace)[-3:] == ["result a: ok", "result b: ok", "assistant: done"]


def test_a_result_without_an_id_answers_the_latest_reply_and_not_a_refused_call():
    refused, allowed = assistant(call(None, "rm", path="/")), assistant(call(None, "rm", path="/tmp/x"))
    history = [user("go"), refused, user("not allowed"), allowed, result(None, "removed")]
    for trace in (
        conversation((history, assistant("done"))),
        conversation((history[:1], refused), (history[2:3], allowed), (history[4:], assistant("done"))),
    ):
        document, _ = assembled(trace.exports())
        [answer] = events_of(document, "tool.result")
        assert answer["call_id"] == events_of(document, "tool.call")[1]["call_id"]


def test_a_result_is_paired_by_the_name_on_its_message():
    asked = assistant(call("c1", "ls"), call("c2", "cat"))
    named = result(None, "text") | {"name": "cat"}
    trace = conversation(([user("go")], asked), ([user("go"), asked, named], assistant("done")))
    assert "result cat: text" in told(trace)


@pytest.mark.parametrize("limit", range(70, 420, 25))
def test_history_cut_at_a_length_limit_repeats_and_invents_nothing(limit):
    history = [user("first " * 9), assistant("reply " * 9), user("next"), assistant(call("c1", "pay", to="bob " * 9))]
    history += [result("c1", "paid"), assistant("done")]
    trace = conversation(*[(json.dumps(history[:size])[:limit], history[size]) for size in (1, 3, 5)])
    document, report = assembled(trace.exports())
    lines = story(document)
    assert [line[:8] for line in lines].count("user: fi") == 1
    assert [line for line in lines if line.startswith("assistant")] == [f"assistant: {'reply ' * 9}", "assistant: done"]
    assert len(events_of(document, "tool.call")) == 1
    assert "history_edited" not in [data["name"] for data in events_of(document, "lifecycle")]
    assert (report["status"], "cut_json" in finding_ids(report)) == ("partial", True)


def test_a_reply_that_broke_off_and_was_retried_has_its_prompt_once():
    trace = Trace()
    trace.chat(1, [user("go")], assistant("I wi"), error="reset")
    trace.chat(2, [user("go")], assistant("I will"))
    assert told(trace) == ["user: go", "assistant: I wi", "error: The model call failed: reset", "assistant: I will"]


@pytest.mark.parametrize(("is_retried", "status"), [(True, "captured"), (False, "partial")])
def test_a_failed_call_without_content_is_no_gap_once_its_retry_shows_the_prompt(is_retried, status):
    trace = conversation(([user("a")], assistant("b")))
    trace.chat(2, error="429")
    if is_retried:
        trace.chat(3, [user("a"), assistant("b"), user("c")], assistant("d"))
    assert assembled(trace.exports())[1]["status"] == status


def test_a_span_and_its_logs_in_both_conventions_say_it_once():
    trace = Trace()
    span = trace.chat(1, [user("q")], assistant("a"))
    trace.log(span, "gen_ai.user.message", {"content": "q"})
    trace.log(span, "gen_ai.choice", {"message": {"content": "a"}})
    details = {"gen_ai.input.messages": [user("q")], "gen_ai.output.messages": [assistant("a")]}
    trace.log(span, "gen_ai.client.inference.operation.details", attributes=details)
    assert told(trace) == ["user: q", "assistant: a"]


def test_a_choice_in_a_span_event_holds_its_message_as_json():
    asked = {"content": "a", "tool_calls": [{"id": "c1", "function": {"name": "ls", "arguments": "{}"}}]}
    trace = Trace()
    trace.chat(1, [user("q")], events=[("gen_ai.choice", {"index": 0, "message": json.dumps(asked)})])
    assert told(trace) == ["user: q", "assistant: a", "call ls {}"]


@pytest.mark.parametrize(
    "other",
    [
        {"input.value": "q"},
        {"llm.input_messages.3.message.content": "q"},
        {"gen_ai.prompt.1.role": "user", "gen_ai.prompt.1.content": "q"},
        *(
            {key: json.dumps([{"role": "user", "content": "q"}])}
            for key in ("gen_ai.prompt", "traceloop.entity.input", "langfuse.observation.input", "ai.prompt.messages")
        ),
    ],
)
def test_a_message_with_empty_parts_is_filled_from_any_other_dialect(other):
    trace = Trace()
    trace.chat(1, [system("s"), message("user")], assistant("a"), more=other)
    document, report = assembled(trace.exports())
    assert (story(document), report["status"]) == (["system: s", "user: q", "assistant: a"], "captured")


def test_flattened_choices_are_alternatives_and_a_transcript_is_not():
    choices, transcript = Trace(), Trace()
    flat = {f"llm.output_messages.{number}.message.content": f"a{number}" for number in range(3)}
    choices.span("llm", 1, 2, {"openinference.span.kind": "LLM", **flat})
    transcript.chat(1, [user("q")], [assistant(call("c1", "ls")), result("c1", "x"), assistant("a")])
    replies = events_of(assembled(choices.exports())[0], "message")
    assert [data["attributes"]["otel.choice_index"] for data in replies] == [0, 1, 2]
    assert "otel.alternative" not in json.dumps(assembled(transcript.exports())[0])
