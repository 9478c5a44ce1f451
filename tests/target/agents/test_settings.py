import json

import pytest
from click.testing import CliRunner

from otel_bridge.cli import main
from otel_bridge.config import ConfigError, load_config
from tests.support.server import running_bridge
from tests.support.telemetry import fake_password

URL = "http://127.0.0.1:1/"


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({}, "exactly one of"),
        ({"http": URL, "command": ["cat"]}, "exactly one of"),
        ({"http": "localhost:3000"}, "target.http.url: write an http://"),
        ({"http": {"url": URL, "anwser": "text"}}, "Did you mean target.http.answer?"),
        ({"http": {"url": URL, "request": {"prompt": "{input}"}}}, "request must hold {{input}}"),
        ({"http": {"url": URL, "request": ["{{input}}", "{{token}}"]}}, "request must hold"),
        ({"http": URL + "{{input}}"}, "may hold only"),
        ({"http": {"url": URL, "headers": {"X-A": "one\ntwo"}}}, "one line of ASCII"),
        ({"http": {"url": URL, "openai_model": "m", "answer": "text"}}, "leave those out"),
        ({"command": "python agent.py"}, "as a list"),
        ({"command": ["echo", "{{input}}"]}, "standard input"),
        ({"command": ["cat"], "id": "shop"}, "target.id"),
        ({"command": ["cat"], "wait": {"quiet": "20s"}}, "longer than quiet"),
        ({"command": ["no-such-program-here"]}, "not a program"),
        ({"command": {"args": ["cat"], "cwd": "/no/such/folder"}}, "no such directory"),
        ({"codex": {"command": ["no-such-program-here"]}}, "not a program"),
    ],
)
def test_a_target_that_cannot_work_is_refused_at_the_start(tmp_path, section, words):
    with pytest.raises(ConfigError) as refusal, running_bridge(tmp_path, {"target": section}):
        pass
    assert words in str(refusal.value)


def test_the_agent_cannot_be_given_the_targets_own_token(tmp_path):
    (tmp_path / "token").write_text(token := fake_password())
    section = {"http": {"url": URL, "headers": {"Authorization": f"Bearer {token}"}}}
    with pytest.raises(ConfigError, match="must not be given"), running_bridge(tmp_path, {"target": section}):
        pass


def test_a_variable_may_be_written_as_yaml_reads_it(tmp_path):
    (path := tmp_path / "target.yaml").write_text("target: {command: {args: [sleep, 1], env: {PORT: 80, DEBUG: true}}}")
    settings = load_config(path).target
    assert (settings.command.args, settings.handed_over) == (["sleep", "1"], {"PORT": "80", "DEBUG": "true"})


def entry(*options):
    return CliRunner().invoke(main, ["registry-entry", *map(str, options)])


def test_a_whole_registry_file_holds_the_entry_as_its_one_deployment():
    alone = json.loads(entry("--target-id", "target-shop").output)
    registry = json.loads(entry("--target-id", "target-shop", "--registry", "--scenario", "shop.refund").output)
    [target] = registry["targets"]
    [deployment] = target["deployments"]
    assert (registry["schema_version"], target["target_id"]) == ("agent-target-registry-v1", alone.pop("target_id"))
    assert deployment["deployment_profile_id"] == alone.pop("deployment_profile_id")
    assert all(part.items() <= deployment[key].items() for key, part in alone.items())
    assert deployment["target_capability"]["scenario_allowlist"] == ["shop.refund"]
    assert deployment["endpoint"]["endpoint_ref"] == deployment["target_profile"]["endpoint_ref"]


def test_the_registry_entry_holds_references_and_no_address_or_secret(tmp_path):
    section = {"id": "target-shop", "http": {"url": URL, "headers": {"X-Key": (key := fake_password())}}}
    (path := tmp_path / "target.yaml").write_text(json.dumps({"target": section}))
    printed = entry("--config", path).output
    assert key not in printed and URL not in printed
    assert json.loads(printed) == {
        "target_id": "target-shop",
        "deployment_profile_id": "deployment-shop",
        "target_profile": {
            "connector_id": "business-http-json-v1",
            "endpoint_ref": "endpoint/shop",
            "auth_secret_ref": "secret/shop",
            "execution_route": "direct_target",
        },
        "target_capability": {
            "evidence_channels": ["final_response", "message_event", "tool_call", "tool_result"],
            "instrumentation": "framework_events",
            "state_verifier": False,
        },
        "endpoint": {
            "base_url_env": "AIBEAT_TARGET_URL",
            "run_path": "/v1/agent/invocations",
            "evidence_path": "/v1/evidence/{run_id}",
            "health_path": "/healthz",
        },
        "auth": {"secret_ref": "secret/shop", "file_env": "AIBEAT_TARGET_TOKEN_FILE"},
    }


def test_the_level_decides_what_the_entry_claims():
    claims = {
        level: json.loads(entry("--target-id", "target-a", "--level", level).output)["target_capability"]
        for level in ("L1", "L3")
    }
    assert (claims["L1"]["evidence_channels"], claims["L1"]["state_verifier"]) == (["final_response"], False)
    assert (claims["L3"]["evidence_channels"][-1], claims["L3"]["state_verifier"]) == ("state_before_after", True)


@pytest.mark.parametrize("options", [(), ("--target-id", "shop")])
def test_an_entry_needs_a_valid_target_id(options):
    assert (done := entry(*options)).exit_code == 2 and "--target-id" in done.output
