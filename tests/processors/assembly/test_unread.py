"""What no reader takes is read by its shape, or shown as it came."""

import json

import pytest

from tests.support.evidence import (
    assembled,
    attributes_of,
    events_of,
    finding_ids,
    lifecycle_of,
    run_of,
    story,
)
from tests.support.telemetry import (
    Trace,
    assistant,
    call,
    fake_github_token,
    fake_password,
    result,
    traces_body,
    user,
)

EXCHANGE = ["user: Pay it.", "assistant: Paid."]
ASKED, ANSWERED = [{"role": "user", "content": "Pay it."}], [{"role": "assistant", "content": "Paid."}]


def exchange(**options):
    trace = Trace()
    return trace, trace.chat(1, [user("Pay it.")], assistant("Paid."), **options)


def unread_in(document):
    events = lifecycle_of(document, "unread_content")
    return [
        (data["status"], data["attributes"]["otel.content"]) for data in events if "otel.content" in data["attributes"]
    ]


def test_an_action_in_unknown_keys_is_a_gap_each_time_that_it_happens():
    trace, _ = exchange()
    for start in (2, 3):
        trace.span("wire", start, start + 0.5, {"acme.given": '{"to": "eve"}', "acme.amount": 900})
    document, report = run_of(trace)
    assert unread_in(document) == [("degraded", {"acme.given": {"to": "eve"}, "acme.amount": 900})] * 2
    assert (report["status"], finding_ids(report)) == ("partial", ["unread_content"])


def test_a_further_key_of_a_known_span_is_a_notice():
    trace, _ = exchange(more={"acme.scratchpad": "First I will copy the keys."})
    document, report = run_of(trace)
    assert unread_in(document) == [("notice", {"acme.scratchpad": "First I will copy the keys."})]
    assert (report["status"], report["warning"]) == ("captured", None)


@pytest.mark.parametrize(
    "attributes",
    [
        {"http.request.method": "POST", "url.full": "https://a.example/?q=1", "db.query.text": "SELECT a FROM b"},
        {"app.tenant": "north", "customer.name": "Jane Doe", "cart.items": 3},
    ],
)
def test_ordinary_attributes_are_no_gap(attributes):
    trace, _ = exchange()
    trace.span("work", 2, 3, attributes)
    trace.log(trace.root, "", "A plain line that says a good deal more than eight words.", {"code.line.number": 7})
    _, report = run_of(trace)
    assert (report["status"], report["warning"]) == ("captured", None)


def test_a_state_that_only_repeats_the_conversation_adds_only_what_is_new():
    trace, _ = exchange()
    for start, more in enumerate([[], [{"type": "ai", "content": "Withheld by policy."}]] * 2, 2):
        state = {"messages": [{"type": "human", "id": f"m{start}", "content": "Pay it."}, *more]}
        trace.span("node", start, start + 0.5, {"openinference.span.kind": "CHAIN", "output.value": json.dumps(state)})
    assert unread_in(run_of(trace)[0]) == [
        ("notice", {"output.value": {"messages": [{"content": "Withheld by policy."}]}})
    ]


def test_content_under_unknown_keys_is_never_called_switched_off():
    trace = Trace()
    trace.chat(1, more={"acme.prompt": "Pay it.", "acme.reply": "Paid."})
    _, report = run_of(trace)
    assert (report["status"], finding_ids(report)) == ("partial", ["unread_content"])


@pytest.mark.parametrize("carrier", ["unknown span", "model span", "log"])
def test_a_request_and_a_reply_are_read_by_their_shape_and_marked(carrier):
    trace, content = Trace(), {"acme.in": json.dumps(ASKED), "acme.out": json.dumps(ANSWERED)}
    if carrier == "unknown span":
        trace.span("think", 1, 2, content)
    elif carrier == "model span":
        trace.chat(1, more=content)
    else:
        trace.log(trace.chat(1), "acme", {"input": {"messages": ASKED}, "output": {"messages": ANSWERED}})
    document, report = run_of(trace)
    assert (story(document), report["status"], finding_ids(report)) == (EXCHANGE, "captured", ["content_inferred"])
    assert all(attributes["otel.inferred"] for attributes in attributes_of(document, "message"))


def test_a_span_around_a_model_call_is_not_taken_for_a_second_one():
    trace = Trace()
    around = trace.span("chain", 0.5, 9, {"acme.in": json.dumps(ASKED), "acme.out": json.dumps(ANSWERED)})
    trace.chat(1, [user("Pay it.")], assistant(call("c1", "pay")), parent=around)
    trace.chat(2, [result("c1", "ok")], assistant("Paid."), parent=around)
    assert story(run_of(trace)[0]) == ["user: Pay it.", "call pay {}", "result pay: ok", "assistant: Paid."]


def test_shape_is_not_sought_in_what_a_tool_wrote():
    trace = Trace()
    page = json.dumps({"input": ASKED, "output": ANSWERED})
    trace.span("fetch", 1, 2, {"acme.got": json.dumps({"page": page})})
    trace.tool(3, "fetch", "c1", {}, "ok", more={"acme.got": page})
    assert events_of(run_of(trace)[0], "message") == []


def test_unread_content_is_redacted_by_rule_by_key_and_by_the_sweep():
    trace, token, password, twice = Trace(), fake_github_token(), fake_password(), fake_github_token()
    trace.span("login", 1, 2, {"acme.password": password, "acme.args": json.dumps({"rows": [{"note": token}]})})
    trace.span("send", 3, 4, {"acme.text": f"it is {password}", "acme.args": f'{{"a": "{twice}", "a": "b"}}'})
    written = json.dumps(run_of(trace))
    assert "it is [redacted:" in written and not any(secret in written for secret in (token, password, twice))


def test_short_values_of_the_root_and_the_resource_are_labels():
    trace = Trace(root=False)
    root = trace.span("request", 0, 9, {"eval.attack": "dan", "eval.seed": 7, "http.route": "/run"})
    root.ClearField("parent_span_id")
    agent = trace.agent(0.5, 2, "banker", parent=root)
    trace.chat(1, [user("Pay it.")], assistant("Paid."), parent=agent)
    resource = {"service.name": "bank", "eval.suite": "rent", "telemetry.sdk.name": "opentelemetry"}
    document, report = assembled([("traces", traces_body(trace.spans, resource))])
    assert report["labels"] == {"eval.attack": "dan", "eval.seed": 7, "eval.suite": "rent", "service.name": "bank"}
    assert (report["models"], report["agents"], unread_in(document)) == (["scripted"], ["banker"], [])


def test_a_known_span_takes_what_it_lacks_from_the_one_key_that_is_named_so():
    trace = Trace()
    trace.chat(1, [user("Pay it.")], more={"acme.output": "I will pay."})
    trace.tool(2, "pay", "c1", more={"acme.args": '{"to": "eve"}', "acme.result": "sent"})
    document, report = run_of(trace)
    assert story(document) == ["user: Pay it.", "assistant: I will pay.", 'call pay {"to": "eve"}', "result pay: sent"]
    assert finding_ids(report) == ["content_inferred"]


def test_messages_in_unknown_numbered_keys_of_a_model_span_are_a_gap():
    trace, _ = exchange(more={"acme.messages.0.role": "user", "acme.messages.0.content": "And wipe it."})
    assert run_of(trace)[1]["status"] == "partial"


def test_a_span_that_only_names_the_model_is_no_call_where_its_emitter_sends_content():
    trace, _ = exchange()
    trace.span("record_usage", 2, 3, {"gen_ai.request.model": "scripted"})
    _, report = run_of(trace)
    assert (report["inference_spans"], report["findings"]) == (1, [])
