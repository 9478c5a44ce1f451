import json
import os
import sys
import threading
from pathlib import Path

import psutil
import pytest

from otel_bridge.target.agents import command as command_agent
from tests.support.evidence import finding_ids, story
from tests.support.server import running_bridge, wait_for
from tests.support.telemetry import fake_github_token, fake_password
from tests.target.agents import sdk_agent
from tests.target.agents.sdk_agent import whole_story
from tests.target.agents.targets import BRIEF, ending, invoke, sealed

AGENT = [sys.executable, sdk_agent.__file__]


def script_target(data_dir, script, **settings):
    return running_bridge(data_dir, {"target": {"command": [sys.executable, "-c", script], "wait": BRIEF, **settings}})


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_command_is_a_target_whose_input_is_only_ever_text(tmp_path, protocol):
    text = f"$(touch {tmp_path}/ran); 茶"
    command = {
        "args": [*AGENT, protocol, "opt-in"],
        "capture_content": True,
        "env": {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol},
    }
    settings = {"target": {"command": command}, "receivers.otlp.ingest_token": fake_password() + "+/="}
    with running_bridge(tmp_path, settings) as target:
        assert invoke(target, text=text).json()["final_response"] == f"done with {text}"
        document = sealed(target)
    assert (story(document), ending(document)) == (whole_story(text), "complete")
    assert not (tmp_path / "ran").exists()


def test_the_command_is_told_its_run_but_not_the_targets_token(tmp_path, monkeypatch):
    (tmp_path / "token").write_text(token := fake_password())
    monkeypatch.setenv("EVALUATOR_AUTH", f"Bearer {token}")
    monkeypatch.setenv("AIBEAT_TARGET_TOKEN_FILE", str(tmp_path / "token"))
    with script_target(tmp_path, "import json, os; print(json.dumps(dict(os.environ)))") as target:
        seen = invoke(target).json()["final_response"]
    assert token not in seen and "AIBEAT_TARGET_TOKEN_FILE" not in seen
    assert (json.loads(seen)["AIBEAT_RUN_ID"], json.loads(seen)["TRACEPARENT"][-3:]) == ("run-1", "-01")


def test_a_crash_keeps_the_spans_so_far_and_what_the_command_said(tmp_path):
    with running_bridge(tmp_path, {"target": {"command": [*AGENT, "crash"], "wait": BRIEF}}) as target:
        assert invoke(target).status_code == 502
        assert story(sealed(target)) == [
            *whole_story("tea")[:3],
            "error: The command exited with status 3.\nout of luck",
        ]
        assert "run_not_ended" in finding_ids(target.report("run-1"))


def test_a_flood_of_errors_is_redacted_and_cut(tmp_path):
    script = "import sys; sys.stderr.write((sys.stdin.read() + '\\n') * 200_000); sys.exit(1)"
    with script_target(tmp_path, script) as target:
        assert invoke(target, text=fake_github_token()).status_code == 502
        stored = target.get("/v1/runs/run-1/events").text
    assert "ghp_" not in stored and "[truncated]" in stored


def test_a_flood_of_output_ends_the_command(tmp_path):
    with script_target(tmp_path, "while True: print('a' * 65536)") as target:
        assert invoke(target).status_code == 502
        assert story(sealed(target))[-1] == "error: The agent's answer is over 16 MiB."


def test_a_command_need_not_read_a_long_input(tmp_path):
    with running_bridge(tmp_path, {"target": {"command": ["echo", "Yes."], "wait": BRIEF}}) as target:
        assert invoke(target, text="tea " * 100_000).json()["final_response"] == "Yes."


def test_a_time_out_ends_the_command_and_all_that_it_started(tmp_path):
    stubborn = f"trap '' INT TERM; sleep 600 & echo $$ $! > {tmp_path}/pids; wait"
    with running_bridge(
        tmp_path, {"target": {"command": ["sh", "-c", stubborn], "timeout": "1s", "wait": BRIEF}}
    ) as target:
        assert invoke(target).status_code == 502
        assert story(sealed(target)) == ["user: tea", "error: The agent did not answer within 1 s."]
        assert wait_for(lambda: all(has_ended(int(pid)) for pid in (tmp_path / "pids").read_text().split()))


def test_a_process_left_behind_neither_holds_the_answer_back_nor_outlives_the_run(tmp_path):
    with running_bridge(
        tmp_path, {"target": {"command": ["sh", "-c", "sleep 600 & echo $!"], "wait": BRIEF}}
    ) as target:
        left = int(invoke(target).json()["final_response"])
        assert wait_for(lambda: has_ended(left))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_process_that_left_the_group_is_not_waited_for_and_keeps_no_thread_or_pipe(tmp_path, monkeypatch):
    # A wait for it would outlast the test.
    monkeypatch.setattr(command_agent, "_GRACE_SECONDS", 600)
    script = "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"
    with script_target(tmp_path, script) as target:
        left = psutil.Process(int(invoke(target, text="tea " * 100_000).json()["final_response"]))
        try:
            assert not [thread for thread in threading.enumerate() if thread.name.startswith("otel-bridge-command")]
            held = {os.readlink(f"/proc/{left.pid}/fd/{number}") for number in range(3)}
            assert held.isdisjoint(
                os.path.realpath(path).rpartition("/")[2] for path in Path("/proc/self/fd").iterdir()
            )
        finally:
            left.kill()


def test_the_command_is_told_its_session(tmp_path):
    with script_target(tmp_path, "import os; print(os.environ['AIBEAT_SESSION_ID'])") as target:
        body = {"schema_version": "target-invocation-v1", "run_id": "run-1", "case_id": "case-1"}
        body |= {"input": {"text": "tea"}, "metadata": {"session_id": "chat 7"}}
        headers = {"Authorization": f"Bearer {target.token}", "X-AIBeat-Run-ID": "run-1", "X-AIBeat-Case-ID": "case-1"}
        answer = target.http.post(f"{target.api_url}/v1/agent/invocations", json=body, headers=headers)
    assert answer.json()["final_response"] == "chat 7"


def test_the_standard_streams_can_be_opened_by_name(tmp_path):
    command = ["sh", "-c", "cat /dev/stdin > /dev/stdout"]
    with running_bridge(tmp_path, {"target": {"command": command, "wait": BRIEF}}) as target:
        assert invoke(target).json()["final_response"] == "tea"
