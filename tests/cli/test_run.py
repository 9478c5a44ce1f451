import json
import os
import re
import signal
import subprocess
import sys

import pytest

from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.store import Store
from otel_bridge.target.agents.environment import (
    Destination,
    RunContext,
    prepared_command,
    with_content,
    with_telemetry,
)
from tests.support.evidence import finding_ids, story
from tests.support.server import COMMAND, cli
from tests.support.telemetry import fake_github_token
from tests.target.agents import sdk_agent
from tests.target.agents.sdk_agent import whole_story

AGENT = [sys.executable, sdk_agent.__file__]
RUN, RECEIVER = RunContext("run-1", "case-1"), Destination("http://127.0.0.1:1")


@pytest.fixture
def run(tmp_path):
    def run(*arguments, **options):
        output = tmp_path / "evidence.json"
        done = cli("run", "--data-dir", tmp_path / "data", "-o", output, *arguments, input="tea", **options)
        assert faults_of(output.read_text()) == []
        return done, json.loads(output.read_text())

    return run


def hanging_run(tmp_path):
    process = subprocess.Popen(
        [*COMMAND, "run", "--run-id", "run-1", "--data-dir", tmp_path, "--", *AGENT, "hang"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # A shell starts its background jobs with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stdout.readline() == b"hanging\n"
    return process


@pytest.mark.parametrize("exporter", ["http", "grpc", "anonymous"])
def test_any_exporter_gives_the_whole_run_and_the_output_stays_the_commands(run, exporter):
    done, document = run("--case-id", "case-tea", "--", *AGENT, exporter)
    assert (done.returncode, done.stdout) == (0, "done with tea\n")
    assert story(document) == whole_story("tea")
    assert document["case_id"] == "case-tea"
    assert done.stderr.startswith(f"\n{document['run_id']}") and "look_up" in done.stderr


def test_the_printed_command_reads_the_run_again(run):
    done, _ = run("--", *AGENT)
    again = re.search(r"Read it again: otel-bridge (.*)", done.stderr)[1]
    assert "done with tea" in cli(*again.split()).stdout


def test_content_stays_off_until_the_flag_that_the_findings_name_is_given(run):
    done, document = run("--", *AGENT, "opt-in")
    assert "tea" not in json.dumps(document)
    assert "--capture-content" in done.stderr
    assert story(run("--capture-content", "--", *AGENT, "opt-in")[1]) == whole_story("tea")


def test_a_crash_keeps_its_exit_status_and_the_evidence_so_far(run):
    done, document = run("--wait", "0.5", "--", *AGENT, "crash")
    assert done.returncode == 3
    assert story(document) == [*whole_story("tea")[:3], "error: The command exited with status 3."]
    assert "run_not_ended" in done.stderr


def test_a_command_that_sends_nothing_says_so_and_keeps_its_own_options(run):
    done, document = run("--wait", "0.5", sys.executable, "-c", "import sys; print(sys.argv[1:])", "--quiet", "$HOME")
    assert (done.returncode, done.stdout) == (0, "['--quiet', '$HOME']\n")
    assert "no_telemetry" in done.stderr and "no_telemetry" in json.dumps(document)


def test_a_run_that_the_agent_names_itself_is_the_one_shown_labelled_and_kept(run, tmp_path):
    _, document = run("--wait", "0.5", "--label", "model=m", "--label", f"note={fake_github_token()}", *AGENT, "named")
    assert (document["run_id"], story(document)) == ("run-its-own", whole_story("tea"))
    with Store(tmp_path / "data") as store:
        assert [listed["run_id"] for listed in store.list_runs().runs] == ["run-its-own"]
        kept, report = store.read("run-its-own")
    assert kept == document
    assert report["labels"]["model"] == "m" and report["labels"]["note"].startswith("[redacted:")


def test_with_no_telemetry_run_and_report_give_the_same_advice_and_the_same_verdict(run, tmp_path):
    done, document = run("--wait", "0.5", "--require", "captured", "true")
    again = cli("report", document["run_id"], "--data-dir", tmp_path / "data", "--require", "captured")
    assert (done.returncode, again.returncode) == (1, 1)
    advice = again.stdout[again.stdout.index("Fix") :].strip()
    assert "--record-model" in advice and advice in done.stderr
    assert done.stderr.endswith(again.stderr)


def test_a_requirement_that_is_not_met_leaves_a_failed_command_its_status(run):
    done, _ = run("--wait", "0.5", "--require", "no-gaps", "--", *AGENT, "crash")
    assert done.returncode == 3 and "falls short" in done.stderr


def test_labels_are_kept_redacted_and_the_document_is_private(run, tmp_path):
    (tmp_path / "evidence.json").touch(0o644)
    token = fake_github_token()
    done, document = run("--require", "no-gaps", "--label", "model=a=b", "--label", f"note={token}", "--", *AGENT)
    assert (done.returncode, (tmp_path / "evidence.json").stat().st_mode & 0o777) == (0, 0o600)
    with Store(tmp_path / "data") as store:
        labels = store.report(document["run_id"])["labels"]
    assert labels["model"] == "a=b" and labels["note"].startswith("[redacted:")


def test_it_loads_no_more_than_it_uses(tmp_path):
    listing = "import atexit, sys, otel_bridge.cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    arguments = ["run", "--data-dir", tmp_path, "-q", "--", *AGENT]
    loaded = subprocess.check_output([sys.executable, "-c", listing, *arguments], input="tea", text=True).split()
    unused = {"grpc", "aiohttp", "jinja2", "prometheus_client", "rich", "otel_bridge.api", "otel_bridge.inspector"}
    assert "uvicorn" in loaded and unused.isdisjoint(loaded)


def test_no_store_leaves_nothing_behind(run, tmp_path):
    done, document = run("--no-store", "--quiet", "--", *AGENT)
    assert (story(document), done.stderr) == (whole_story("tea"), "")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_the_run_is_still_sealed(tmp_path, number):
    with hanging_run(tmp_path) as process:
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    with Store(tmp_path) as store:
        document, report = store.read("run-1")
    assert report["sealed"]
    assert f"signal {int(number)}" in story(document)[-1]


def test_a_killed_run_is_sealed_by_the_next_and_its_id_stays_used(tmp_path):
    with hanging_run(tmp_path) as process:
        os.killpg(process.pid, signal.SIGKILL)
    done = cli("run", "--run-id", "run-1", "--data-dir", tmp_path, "--", *AGENT)
    assert (done.returncode, done.stdout) == (1, "")
    assert "run-1 was used before" in done.stderr
    with Store(tmp_path) as store:
        assert "interrupted" in finding_ids(store.report("run-1"))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["no-such-program-here"], 127, "command not found"),
        ([__file__], 126, "Permission denied"),
        (["--run-id", " ", "true"], 2, "--run-id"),
        (["--label", "model", "true"], 2, "KEY=VALUE"),
        (["-o", "/no/such/folder/out.json", "true"], 2, "can't be written"),
    ],
)
def test_what_cannot_work_is_refused_before_a_run_begins(tmp_path, arguments, status, words):
    done = cli("run", "--data-dir", tmp_path / "data", *arguments)
    assert done.returncode == status and words in done.stderr
    assert not (tmp_path / "data").exists()


def test_the_users_own_settings_are_kept_unless_they_would_lose_telemetry():
    mine = {
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop, aibeat.run_id=run-old",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://vendor.invalid",
        "OTEL_TRACES_EXPORTER": "console",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_TRACES_SAMPLER": "traceidratio",
        "http_proxy": "http://proxy.invalid",
        "NO_PROXY": "intranet",
    }
    given = with_telemetry(mine, RUN, RECEIVER)
    assert given["OTEL_RESOURCE_ATTRIBUTES"] == "service.name=shop,aibeat.run_id=run-1,aibeat.case_id=case-1"
    assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" not in given
    assert (given["OTEL_TRACES_EXPORTER"], given["OTEL_LOGS_EXPORTER"]) == ("console,otlp", "otlp")
    assert (given["OTEL_TRACES_SAMPLER"], given["no_proxy"]) == ("always_on", "intranet,127.0.0.1")


@pytest.mark.parametrize(("mine", "given"), [("true", "true"), ("false", "SPAN_ONLY"), ("", "SPAN_ONLY")])
def test_capturing_content_keeps_a_switch_that_is_on_already(mine, given):
    switch, opt_in = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_SEMCONV_STABILITY_OPT_IN"
    environment = with_content({switch: mine, opt_in: "http,gen_ai_unredacted_attributes=a;b"})
    assert environment[switch] == given
    assert environment[opt_in] == ("http" if mine == "true" else "http,gen_ai_latest_experimental")


def test_capturing_content_switches_coding_agents_on_and_keeps_their_other_settings():
    mine = {"OTEL_LOGS_EXPORTER": "console", "OPENCODE_CONFIG_CONTENT": '{"model": "m", "experimental": {"a": 1}}'}
    environment = with_content(mine)
    assert environment["CLAUDE_CODE_ENABLE_TELEMETRY"] == "1" and environment["GEMINI_TELEMETRY_ENABLED"] == "true"
    assert environment["OTEL_LOGS_EXPORTER"] == "console,otlp"
    config = json.loads(environment["OPENCODE_CONFIG_CONTENT"])
    assert config == {"model": "m", "experimental": {"a": 1, "openTelemetry": True}}


def test_recording_the_model_alone_switches_no_telemetry_on():
    def variables(program, environment):
        run, destination = RunContext("run-1", "case-1"), Destination("http://127.0.0.1:1")
        return prepared_command([program], environment, run, destination, {"OPENAI_BASE_URL": "http://127.0.0.1:2"})[1]

    assert not [name for name in variables("claude", {}) if "TELEMETRY" in name or name.startswith("OTEL_LOG_")]
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in variables("python", {})
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" not in variables("/usr/bin/opencode", {})
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in variables("/usr/bin/opencode", with_content({}))
