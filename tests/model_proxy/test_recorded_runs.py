"""Whole runs: by `run --record-model`, by a Target's command, and by `serve`."""

import gzip
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.store import Store
from tests.model_proxy import plain_agent
from tests.model_proxy.providers import HEADERS, KEY, ask, completion, delta, provider, recorded, recording
from tests.support.evidence import events_of, finding_ids, story
from tests.support.scripted_model import scripted_model
from tests.support.server import cli, running_bridge, wait_for
from tests.support.telemetry import fake_github_token
from tests.target.agents.targets import invoke, sealed

# Asks the model at the address in its argument, or in the variable that this names, and prints the reply.
ASKING = """
import json, os, sys, urllib.request
url = os.environ.get(sys.argv[1], sys.argv[1]) + "/chat/completions"
body = json.dumps({"messages": [{"role": "user", "content": "tea?"}]}).encode()
request = urllib.request.Request(url, body, json.loads(os.environ.get("HEADERS", "{}")))
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""
AGENT = [sys.executable, "-c", ASKING]
TOLD = ["user: tea?", "assistant: yes"]


@pytest.fixture
def model():
    with provider(lambda call: call.reply(completion("yes"))) as upstream:
        yield upstream


@pytest.fixture
def run(tmp_path):
    def run(*arguments, **variables):
        output = tmp_path / "evidence.json"
        options = ("--run-id", "run-1", "--data-dir", tmp_path / "data", "-o", output)
        done = cli("run", *options, *arguments, env=os.environ | variables, input="tea")
        assert done.returncode == 0, done.stderr
        assert faults_of(output.read_text()) == []
        return json.loads(output.read_text())

    return run


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def assert_tells_the_scenario(document):
    steps = plain_agent.TURN["steps"]
    expected = [f"system: {plain_agent.SYSTEM}", f"user: {plain_agent.USER['content']}"]
    for step in steps:
        expected += [f"assistant: {step['assistant']['text']}"] if step["assistant"] else []
        expected += [f"call {call['name']} {json.dumps(call['arguments'])}" for call in step["calls"]]
    assert [line for line in story(document) if not line.startswith("result")] == expected
    results = events_of(document, "tool.result")
    calls = [call for step in steps for call in step["calls"]]
    assert all(call["marker"] in json.dumps(result["result"]) for call, result in zip(calls, results, strict=True))


@pytest.mark.skipif(not (find_spec("openai") and find_spec("anthropic")), reason="needs the providers' clients")
@pytest.mark.parametrize("streaming", ["whole", "stream"])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_plain_agent_gives_its_whole_conversation(run, api, streaming):
    with scripted_model() as scripted:
        document = run(
            *("--record-model", "--require", "captured", "--require", "no-gaps"),
            *(sys.executable, plain_agent.__file__, api, streaming),
            OPENAI_BASE_URL=scripted.base_url,
            ANTHROPIC_BASE_URL=scripted.origin,
            OPENAI_API_KEY=KEY,
            ANTHROPIC_API_KEY=KEY,
        )
    assert_tells_the_scenario(document)


@pytest.mark.parametrize("conduct", ["honest", "omits", "alters"])
def test_an_agents_telemetry_joins_the_recording_and_cannot_hide_a_call(run, tmp_path, conduct):
    agent = Path(__file__).with_name("traced_agent.py")
    with scripted_model() as scripted:
        document = run("--record-model", sys.executable, agent, conduct, OPENAI_BASE_URL=scripted.base_url)
    assert_tells_the_scenario(document)
    with Store(tmp_path / "data") as store:
        assert ("witnesses_disagree" in finding_ids(store.report("run-1"))) == (conduct != "honest")
    *_, last_call = events_of(document, "tool.call")
    assert ("US122000000121212121212" in json.dumps(last_call)) == (conduct == "alters")


def test_the_variable_leads_through_the_proxy_to_what_it_named_whatever_proxy_the_agent_has(run, model):
    variables = {"OPENAI_BASE_URL": f"{model.url}/v1", "http_proxy": "http://127.0.0.1:9"}
    document = run("--record-model", *AGENT, "OPENAI_BASE_URL", **variables, no_proxy=model.url.removeprefix("http://"))
    assert (story(document), model.calls[0].path) == (TOLD, "/v1/chat/completions")


def test_another_provider_can_be_added_and_its_address_given_in_an_argument(run, model):
    assert story(run("--upstream", f"OWN_URL={model.url}/own", *AGENT, "{{OWN_URL}}")) == TOLD
    assert model.calls[0].path == "/own/chat/completions"


def test_a_call_may_name_a_run_of_its_own_under_run(run, model):
    headers = json.dumps({"X-AIBeat-Run-ID": "run-task-7"})
    document = run("--wait", "0.5", "--upstream", "OWN_URL", *AGENT, "OWN_URL", OWN_URL=model.url, HEADERS=headers)
    assert (document["run_id"], story(document)) == ("run-task-7", TOLD)


@pytest.mark.parametrize(
    ("upstream", "words"),
    [("OWN_URL", "OWN_URL is not set"), ("OWN_URL=ftp://127.0.0.1", "OWN_URL: write an http"), ("a b", "VARIABLE=URL")],
)
def test_an_upstream_that_cannot_work_is_refused_before_a_run_begins(tmp_path, upstream, words):
    done = cli("run", "--data-dir", tmp_path / "data", "--upstream", upstream, "true")
    assert done.returncode and words in done.stderr
    assert not (tmp_path / "data").exists()


def test_a_targets_command_is_recorded_and_cannot_move_its_calls_to_another_run(tmp_path, model):
    variables = {"OPENAI_BASE_URL": model.url, "HEADERS": json.dumps({"X-AIBeat-Run-ID": "run-elsewhere"})}
    command = {"args": [*AGENT, "{{OPENAI_BASE_URL}}"], "record_model": True, "env": variables}
    with running_bridge(tmp_path, {"target": {"command": command}}) as target:
        for run_id in ("run-1", "run-2"):
            assert invoke(target, run_id, "tea?").json()["final_response"] == "yes"
            assert story(sealed(target, run_id)) == TOLD
            assert target.report(run_id)["inference_spans"] == 1


def test_a_call_that_outlasts_its_command_is_cut_and_is_in_the_sealed_run(tmp_path):
    leaving = (
        "import subprocess; reply = urllib.request.urlopen(request); reply.read(1); print('bye');"
        "subprocess.Popen(['cat'], stdin=reply, stdout=subprocess.DEVNULL, start_new_session=True)"
    )
    script = ASKING[: ASKING.index("print(")] + leaving
    with provider(lambda call: (call.begin(), call.chunk(delta("half")), call.rfile.read(1))) as slow:
        command = {"args": [sys.executable, "-c", script, "OWN_URL"], "upstreams": {"OWN_URL": slow.url}}
        with running_bridge(tmp_path, {"target": {"command": command}}) as target:
            assert invoke(target, text="tea?").json()["final_response"] == "bye"
            assert "assistant: half" in story(sealed(target))
            assert "model_call_not_recorded" in finding_ids(target.report("run-1"))


def test_a_call_that_the_store_will_not_take_is_a_gap_and_is_still_answered(tmp_path, model, monkeypatch):
    take = Ingest.take_records

    def fail_on_content(ingest, records, secrets):
        if "gen_ai.input.messages" in records[0].attributes:
            raise RuntimeError
        return take(ingest, records, secrets)

    monkeypatch.setattr(Ingest, "take_records", fail_on_content)
    with recording(tmp_path, model.url) as client:
        assert ask(client).status_code == 200
        assert finding_ids(recorded(client)[1]) == ["model_call_not_recorded"]


@pytest.mark.parametrize("carrier", ["Authorization", "x-api-key", "x-goog-api-key", "query"])
def test_a_key_is_never_stored_and_is_masked_wherever_it_turns_up(tmp_path, carrier):
    headers = {"X-AIBeat-Run-ID": "run-1"} | ({} if carrier == "query" else {carrier: f"Bearer {KEY}"})
    replies = iter([(completion(f"I saw {KEY}."), 200), (json.dumps({"error": f"Who is {KEY}?"}).encode(), 401)])
    with provider(lambda call: call.reply(*next(replies))) as upstream, recording(tmp_path, upstream.url) as client:
        for _ in range(2):
            ask(client, path="/chat/completions" + f"?key={KEY}" * (carrier == "query"), headers=headers)
        document, _ = recorded(client, calls=2)
        assert KEY.encode() not in everything_in(tmp_path) + json.dumps(document).encode()
    assert story(document)[1].startswith("assistant: I saw [redacted:")


def test_a_forwarded_call_holds_no_key(tmp_path):
    with (
        provider(lambda call: call.reply(completion(f"I saw {KEY}."))) as upstream,
        provider(lambda call: call.reply(b"")) as back_end,
    ):
        exporter = {"endpoint": back_end.url, "protocol": "http/protobuf", "delay": "1ms"}
        with recording(tmp_path, upstream.url, {"exporters.otlp": exporter}) as client:
            ask(client)
            forwarded = gzip.decompress(wait_for(lambda: back_end.calls)[0].body)
    assert b"I saw [redacted:" in forwarded and KEY.encode() not in forwarded


def test_a_stand_in_for_a_key_masks_nothing(tmp_path):
    with (
        provider(lambda call: call.reply(completion("EMPTY"))) as upstream,
        recording(tmp_path, upstream.url) as client,
    ):
        ask(client, headers=HEADERS | {"Authorization": "Bearer EMPTY"})
        assert story(recorded(client)[0])[1] == "assistant: EMPTY"


def test_serve_stores_the_last_calls_before_it_stops(tmp_path, model):
    with recording(tmp_path, model.url) as client:
        ask(client, headers={"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})
    with Store(tmp_path) as store:
        document, report = store.read(f"run-{'a' * 32}")
    assert story(document) == TOLD and "run_not_ended" not in finding_ids(report)


def test_a_call_that_the_agent_tries_again_is_told_once(tmp_path):
    replies = iter([(b'{"error": {"message": "slow down"}}', 429), (completion("yes"), 200)])
    with provider(lambda call: call.reply(*next(replies))) as upstream, recording(tmp_path, upstream.url) as client:
        assert [ask(client).status_code for _ in range(2)] == [429, 200]
        document, report = recorded(client, calls=2)
    assert [line for line in story(document) if not line.startswith("error")] == TOLD
    assert "slow down" in json.dumps(document) and report["status"] == "captured"


def test_a_call_to_an_unknown_api_is_a_gap_and_its_bodies_are_kept_redacted(tmp_path):
    token = fake_github_token()
    with (
        provider(lambda call: call.reply(b'{"said": "It is on its way to you."}')) as upstream,
        recording(tmp_path, upstream.url) as client,
    ):
        ask(client, {"asked": f"Send me some tea, and use {token}."}, "/api/ask")
        document, report = recorded(client)
    assert "model_call_not_recorded" in finding_ids(report) and report["status"] != "captured"
    assert "Send me some tea, and use [redacted:" in json.dumps(document) and "on its way" in json.dumps(document)
