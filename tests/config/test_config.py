from pathlib import Path

import pytest

from otel_bridge.config import Config, ConfigError, load_config
from tests.support.evidence import story
from tests.support.server import cli, running_bridge
from tests.support.telemetry import Trace, fake_github_token, fake_password

SHIPPED = Path(__file__).parents[2] / "collector-config.yaml"


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        (path := tmp_path / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, overrides)

    return load


def test_the_shipped_file_is_the_defaults_however_it_is_saved(load):
    text = SHIPPED.read_text()
    for saved in [
        text,
        "\ufeff" + text.replace("\n", "\r\n\r\n"),
        text.encode("utf-16"),
        "",
        "processors:\n  redaction:\n",
    ]:
        assert load(saved) == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recievers: {}", "recievers: unknown option. Did you mean receivers?"),
        ("exporters: {evidence: {retension: {}}}", "Did you mean exporters.evidence.retention?"),
        ("workers: 2", "Did you mean service.workers?"),
        ("processors: {redaction: {pattern: {}}}", "Did you mean processors.redaction.patterns?"),
        ("processors: {batch: {}}", "The options here are: redaction."),
        ("service: {workers: 1}\nservice: {}", "line 2: the key service is there twice"),
        ("receivers: {otlp: {protocols: {http: {endpoint: '0.0.0.0:4318'}}}}", "ingest_token must be set"),
        ("receivers: {otlp: {protocols: {grpc: {endpoint: 'http://localhost:1'}}}}", "write HOST:PORT"),
        (
            "receivers: {otlp: {ingest_token: '${env:NOT_SET_ANYWHERE}'}}",
            "ingest_token: the environment variable NOT_SET_ANYWHERE",
        ),
        ("exporters: {evidence: {retention: {max_age: 30}}}", "with its unit"),
        ("service: {pipelines: {traces: {processors: []}}}", "service.pipelines.traces.processors"),
        ("service: {pipelines: {logs: {exporters: [evidence, otlp]}}}", "exporters.otlp is not defined"),
        (
            "exporters: {otlp: {endpoint: 'http://localhost:1'}}\n"
            "service: {pipelines: {logs: {exporters: [evidence]}, traces: {exporters: [evidence]}}}",
            "no pipeline",
        ),
        ("exporters:\n  otlp:\n", "exporters.otlp.endpoint"),
        ("- a", "expected sections"),
    ],
)
def test_a_fault_is_named_with_its_key(load, text, message):
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert message in str(raised.value)


def test_a_fault_never_shows_a_value(load):
    secret = fake_password()
    for text in [
        f"receivers: {{otlp: {{ingest_token: [{secret}]}}}}",
        f"a: '{secret}\nb: [",
        f"exporters: {{evidence: {{database_url: {secret}}}}}",
    ]:
        with pytest.raises(ConfigError) as raised:
            load(text)
        assert secret not in str(raised.value)


def test_variables_are_filled_in_as_text_and_flags_win(load, monkeypatch):
    monkeypatch.setenv("COUNT", "3")
    text = "service: {workers: '${env:COUNT}'}\n"
    text += "exporters: {evidence: {data_dir: '${env:NOT_SET_ANYWHERE:-a}$${env:COUNT}'}}"
    config = load(text, **{"receivers.otlp.protocols.http.endpoint": "[::1]:9"})
    assert (config.service.workers, str(config.exporters.evidence.data_dir)) == (3, "a${env:COUNT}")
    assert config.receivers.otlp.protocols.http.address == ("::1", 9) and config.receivers.otlp.protocols.grpc


def test_naming_one_protocol_leaves_the_other_off(load):
    protocols = load("receivers:\n  otlp:\n    protocols:\n      grpc:\n").receivers.otlp.protocols
    assert (protocols.grpc.endpoint, protocols.http) == ("127.0.0.1:4317", None)


def test_redaction_settings_reach_the_evidence_and_the_bridges_own_token_is_masked(tmp_path, monkeypatch):
    known, canary, key = fake_password(), fake_github_token(), fake_github_token()
    monkeypatch.setenv("KNOWN", known)
    redaction = {
        "values_env": ["KNOWN"],
        "keep": [canary],
        "patterns": {"ticket": r"T-\d+"},
        "personal_data": ["email"],
    }
    with running_bridge(tmp_path, {"processors.redaction": redaction}) as bridge:
        trace = Trace("run-1")
        trace.tool(1, "read", "c1", {}, f"{known} {key} T-12 a@b.example {bridge.token} {canary}")
        bridge.send(trace.exports())
        *masked, kept = story(bridge.evidence("run-1"))[1].split()[2:]
    assert kept == canary and [word[:10] for word in masked] == ["[redacted:"] * 5


def test_validate_and_serve_name_the_wrong_key(tmp_path):
    (path := tmp_path / "config.yaml").write_text("servce: {}")
    for command in ("validate", "serve"):
        outcome = cli(command, "--config", path)
        assert (outcome.returncode, outcome.stderr) == (1, "Error: servce: unknown option. Did you mean service?\n")
    assert cli("validate", SHIPPED).returncode == 0
