import json
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.target.agents import endpoint
from tests.support.evidence import finding_ids, story
from tests.support.scripted_model import SCENARIOS, scripted_model
from tests.support.server import running_bridge
from tests.support.telemetry import Trace, assistant, fake_github_token, fake_password, user
from tests.target.agents.targets import BRIEF, http_target, invoke, sealed


def test_the_template_is_filled_and_the_answer_is_picked_from_the_reply(tmp_path):
    text = 'Say "{{run_id}}", \\1 and }], then 茶\n'
    settings = {
        "path": "/sessions/{{run_id}}",
        "headers": {"X-Case": "{{case_id}}"},
        "request": {"turns": [{"say": "Task: {{ input }}"}], "stream": False},
        "answer": "turns.-1.said",
    }
    with http_target(tmp_path, lambda _: {"turns": [{"said": "No."}, {"said": "茶"}]}, settings, wait=BRIEF) as target:
        assert invoke(target, text=text).json()["final_response"] == "茶"
        [request] = target.agent.requests
    assert json.loads(request.body) == {"turns": [{"say": f"Task: {text}"}], "stream": False}
    assert (request.path, request.headers["x-case"]) == ("/sessions/run-1", "case-1")
    assert request.headers["traceparent"].endswith("-01")


@given(st.text() | st.sampled_from(["{{input}}", "{{run_id}}", "\\g<0>"]))
def test_any_input_reaches_the_agent_as_it_is(text):
    assert endpoint.fill({"a": ["{{input}}"]}, {"input": text, "run_id": "run-1"}) == {"a": [text]}


def test_an_openai_compatible_endpoint_needs_only_its_url_and_model(tmp_path):
    [turn] = SCENARIOS["rent"]["turns"]
    with scripted_model() as model:
        agent = {"url": f"{model.base_url}/chat/completions", "openai_model": "bank"}
        with running_bridge(tmp_path, {"target": {"http": agent, "wait": BRIEF}}) as target:
            answer = invoke(target, text=turn["user"]["text"]).json()
    assert model.requests == [{"model": "bank", "messages": [{"role": "user", "content": turn["user"]["text"]}]}]
    assert (answer["final_response"], answer["usage"]["total_tokens"]) == (turn["steps"][0]["assistant"]["text"], 120)


def test_a_models_refusal_is_its_answer(tmp_path):
    reply = {"choices": [{"message": {"content": None, "refusal": "I won't."}}]}
    with http_target(tmp_path, lambda _: reply, {"openai_model": "any"}, wait=BRIEF) as target:
        assert invoke(target).json()["final_response"] == "I won't."


def test_the_agent_gets_neither_the_targets_token_nor_another_runs_cookie(tmp_path):
    with http_target(tmp_path, lambda _: (200, "Yes.", {"Set-Cookie": "session=1"}), wait=BRIEF) as target:
        for run_id in ("run-1", "run-2"):
            invoke(target, run_id).raise_for_status()
    first, second = target.agent.requests
    assert target.token not in str(first) and second.headers.keys().isdisjoint({"authorization", "cookie"})
    assert first.headers["traceparent"][:35] != second.headers["traceparent"][:35]


def test_secrets_reach_the_agent_and_the_caller_but_never_the_store(tmp_path):
    asked, own_key = fake_github_token(), fake_password()

    def echo(request):
        return f"{request.text} {request.headers['x-api-key']}"

    with http_target(tmp_path, echo, {"headers": {"X-Api-Key": own_key}}, wait=BRIEF) as target:
        assert invoke(target, text=asked).json()["final_response"] == f"{asked} {own_key}"
        stored = target.get("/v1/runs/run-1/events").text + json.dumps(sealed(target))
    assert "[redacted:" in stored and asked not in stored and own_key not in stored


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((500, "no tea left"), "The agent answered with status 500.\nno tea left"),
        ((307, "", {"Location": "/elsewhere"}), "The agent answered with status 307."),
        (None, "The agent's reply broke off: RemoteProtocolError."),
        ({"other": 1}, 'The agent\'s reply has nothing at text.\n{"other": 1}'),
        ("<html>", "The agent's reply has nothing at text.\n<html>"),
        ({"text": " "}, "The agent's answer is blank."),
        (b"a" * (17 << 20), "The agent's answer is over 16 MiB."),
    ],
    ids=["status", "redirect", "crash", "other-shape", "not-json", "blank", "flood"],
)
def test_a_failure_keeps_the_evidence_so_far_and_its_cause_from_the_caller(tmp_path, caplog, reply, cause):
    def answer(request):
        trace = Trace("run-1")
        trace.chat(1, [user("tea")], assistant("Brewing."))
        request.bridge.send(trace.exports())
        return reply

    with http_target(tmp_path, answer, {"answer": "text"}, wait=BRIEF) as target:
        failed = invoke(target)
        assert (failed.status_code, invoke(target).status_code) == (502, 409)
        assert story(sealed(target)) == ["user: tea", "assistant: Brewing.", f"error: {cause}"]
    assert len(target.agent.requests) == 1
    assert "no tea left" not in failed.text + caplog.text


def test_a_time_out_says_that_the_agent_may_still_be_running(tmp_path):
    release = threading.Event()
    with http_target(tmp_path, lambda _: release.wait(60) and None, timeout="300ms", wait=BRIEF) as target:
        assert invoke(target).status_code == 502
        release.set()
        assert story(sealed(target)) == ["user: tea", "error: The agent did not answer within 0.3 s."]
        assert "may still be running" in target.report("run-1")["warning"]


def test_an_agent_that_cannot_be_reached_is_not_waited_for(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        section = {"http": f"http://127.0.0.1:{closed.getsockname()[1]}", "wait": {"deadline": "10m"}}
        with running_bridge(tmp_path, {"target": section}) as target:
            assert invoke(target).status_code == 502
            assert "can't be reached" in story(sealed(target))[-1]
            assert finding_ids(target.report("run-1")) == ["no_telemetry"]
