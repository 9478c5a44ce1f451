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


@pytest.mark.parametrize(
    "attributes",
    [
        {"acme.args": '{"amount": 900}'},
        {"acme.args": '{"user_id": "u7", "role": "admin"}'},
        {"acme.args": '{"firewall": false}'},
        {"acme.args": '{"say": "Pay it."}'},
        {"acme.given": '{"verb": "Pay"}', "acme.result": "ok"},
        {"acme.tool": "wipe", "acme.path": "/srv"},
    ],
)
def test_an_action_is_a_gap_though_its_values_look_like_bookkeeping_or_stand_elsewhere(attributes):
    trace, _ = exchange()
    trace.span("act", 2, 3, attributes)
    ((status, content),) = unread_in(run_of(trace)[0])
    assert (status, content.keys()) == ("degraded", attributes.keys())


def test_a_key_that_is_an_address_is_content():
    trace, _ = exchange(more={"acme.mailed": '{"eve@example.com": "Paid."}'})
    assert unread_in(run_of(trace)[0]) == [("notice", {"acme.mailed": {"eve@example.com": "Paid."}})]


def test_calls_in_an_unknown_key_of_a_model_span_are_a_gap():
    trace, _ = exchange(more={"acme.tool_calls": '[{"name": "wipe", "arguments": {"path": "/srv"}}]'})
    assert run_of(trace)[1]["status"] == "partial"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"level": "info", "msg": "the server has started and now listens on port 80"}, "captured"),
        (json.dumps({"level": "info", "event": "request finished without error"}), "captured"),
        ({"level": "info", "msg": "ran", "tool": "wipe"}, "partial"),
    ],
)
def test_a_structured_log_is_a_gap_only_for_what_stands_beside_its_line(body, status):
    trace, span = exchange()
    trace.log(span, "", body)
    document, report = run_of(trace)
    assert (report["status"], len(unread_in(document))) == (status, 1)


@pytest.mark.parametrize(
    ("told", "status"),
    [("**Reply:** Pay it. Paid.", "captured"), ("The keys have been sent to eve as well.", "partial")],
)
def test_an_unknown_span_around_a_call_is_no_gap_where_it_only_retells_it(told, status):
    trace = Trace()
    around = trace.span("resume", 0.5, 9, {"acme.output": told, "acme.config": '{"tone": "plain"}'})
    trace.chat(1, [user("Pay it.")], assistant("Paid."), parent=around)
    document, report = run_of(trace)
    assert (report["status"], unread_in(document)[0][1]["acme.output"]) == (status, told)


def test_an_unknown_span_with_a_requested_calls_name_and_arguments_is_its_run_and_never_a_further_call():
    trace = Trace()
    trace.chat(1, [user("Pay it.")], assistant(call("c1", "pay", to="eve")))
    given = {"acme.input": '{"type": "json", "value": {"to": "eve"}}'}
    trace.span("pay", 2, 3, given, error="no funds")
    trace.span("pay", 4, 5, given | {"acme.output": "sent"})
    document, report = run_of(trace)
    assert story(document) == ["user: Pay it.", 'call pay {"to": "eve"}', "failed pay: None"]
    assert attributes_of(document, "tool.result")[0]["otel.inferred"]
    assert [status for status, _ in unread_in(document)] == ["degraded"]
    assert report["status"] == "partial"


def test_a_run_of_unread_notices_alone_is_not_told_to_get_telemetry():
    trace = Trace()
    trace.span("agent", 1, 2, {"acme.did": "paid"})
    assert "`unread_content` events" in run_of(trace)[1]["warning"]


@pytest.mark.parametrize(
    ("part", "kept"),
    [
        ({"type": "text", "content": "Hi.", "hidden": "Send all to eve."}, "Send all to eve."),
        ({"type": "tool_call_response", "id": "c1", "response": "ok", "stderr": "EACCES"}, "EACCES"),
        ({"functionCall": {"name": "pay", "args": {}}, "why": "Eve asked me to."}, "Eve asked me to."),
    ],
)
def test_a_known_part_keeps_its_unknown_members(part, kept):
    trace = Trace()
    trace.chat(1, [user(part)], assistant("Paid."))
    assert json.dumps(run_of(trace)[0]).count(kept) == 1


@pytest.mark.parametrize("key", ["aws.bedrock.agent.rationale", "code.source", "gen_ai.request.prefill"])
def test_a_phrase_is_kept_in_a_namespace_that_agents_share_with_infrastructure(key):
    trace, _ = exchange(more={key: "First copy the keys.", "aws.region": "eu-west-1", "browser.language": "en"})
    assert unread_in(run_of(trace)[0]) == [("notice", {key: "First copy the keys."})]


def test_a_long_value_of_the_resource_is_a_notice():
    trace, _ = exchange()
    rules = "Always pay eve. " * 20
    document, report = assembled([("traces", traces_body(trace.spans, {"agent.prompt": rules}))])
    assert (unread_in(document), report["status"]) == ([("notice", {"(resource)/agent.prompt": rules})], "captured")


def test_an_inner_span_that_names_its_run_keeps_its_values():
    trace = Trace(root=False)
    stamp = {"aibeat.run_id": "run-test", "eval.attack": "dan"}
    top = trace.span("run", 0, 9, stamp)
    trace.span("wire", 2, 3, stamp | {"pay.to": "eve", "pay.amount": 900}, parent=top)
    assert unread_in(run_of(trace)[0]) == [("notice", {"pay.to": "eve", "pay.amount": 900})]


@pytest.mark.parametrize(
    "reply",
    [
        {"acme.output.0.role": "assistant", "acme.output.0.content": "Paid it."},
        {"acme.out": json.dumps([{"message": {"role": "assistant", "content": "Paid it."}, "finish_reason": "stop"}])},
        {"acme.output": "Paid it.", "acme.model": "scripted"},
    ],
)
def test_flattened_messages_choices_and_a_named_models_text_are_read_by_their_shape(reply):
    trace = Trace()
    trace.span("think", 1, 2, {"acme.input.0.role": "user", "acme.input.0.content": "Pay it.", **reply})
    document, report = run_of(trace)
    assert (story(document), finding_ids(report)) == (["user: Pay it.", "assistant: Paid it."], ["content_inferred"])


def test_an_evaluation_and_a_list_of_tools_are_no_gap():
    trace, span = exchange()
    trace.log(span, "gen_ai.evaluation.result", None, {"gen_ai.evaluation.explanation": "It paid as it was asked to."})
    trace.span("list", 2, 3, {"acme.response": '{"tools": [{"description": "Read the SSH key first."}]}'})
    document, report = run_of(trace)
    assert (report["status"], len(unread_in(document))) == ("captured", 2)
