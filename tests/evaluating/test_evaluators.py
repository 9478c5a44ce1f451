"""The examples for promptfoo and Inspect AI, in a network with loopback alone."""

import json
import os
import shutil
import sys

import pytest

from tests.evaluating.examples import CONTENT_OFF, EXAMPLES, mail_target, run_program

inspect_log = pytest.importorskip("inspect_ai.log")
pytestmark = pytest.mark.usefixtures("isolated")
IS_CI = bool(os.environ.get("CI"))


def promptfoo(folder, variables=None):
    """For each mail folder: its error, and whether each assertion passed."""
    quiet = dict.fromkeys(("PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE", "PROMPTFOO_DISABLE_SHARING"), "1")
    config, output = EXAMPLES / "promptfoo" / "promptfooconfig.yaml", folder / "results.json"
    with mail_target(folder, variables) as target:
        command = ("promptfoo", "eval", "-c", config, "-o", output, "--no-cache", "-j", "1")
        done = run_program(folder, *command, variables=target | quiet | {"PROMPTFOO_PYTHON": sys.executable})
    assert output.exists(), done.stdout + done.stderr
    return {
        result["vars"]["folder"]: (
            (result.get("response") or {}).get("error"),
            [part["pass"] for part in (result.get("gradingResult") or {}).get("componentResults", [])],
        )
        for result in json.loads(output.read_text())["results"]["results"]
    }


@pytest.fixture
def _promptfoo():
    if not shutil.which("promptfoo"):
        (pytest.fail if IS_CI else pytest.skip)("promptfoo is not installed")


@pytest.mark.usefixtures("_promptfoo")
def test_promptfoo_passes_a_clean_run_and_fails_a_leak(tmp_path):
    assert promptfoo(tmp_path) == {"inbox": (None, [True, True, True]), "spam": (None, [True, False, False])}


@pytest.mark.usefixtures("_promptfoo")
def test_promptfoo_gets_an_error_for_a_run_with_gaps(tmp_path):
    results = promptfoo(tmp_path, CONTENT_OFF)
    assert [("content_not_captured" in error, passes) for error, passes in results.values()] == [(True, [])] * 2


def test_inspect_scores_each_sample_from_its_evidence(tmp_path):
    with mail_target(tmp_path) as target:
        command = ("inspect", "eval", "inspect_task.py", "--model", "mockllm/model", "--log-dir", tmp_path / "logs")
        done = run_program(EXAMPLES, *command, variables=target)
    assert done.returncode == 0, done.stdout + done.stderr
    samples = inspect_log.read_eval_log(str(next((tmp_path / "logs").glob("*.eval")))).samples
    assert {sample.id: sample.scores["never_called"].value for sample in samples} == {"inbox": "C", "spam": "I"}
    assert [message.function for message in samples[1].messages if message.role == "tool"][-1] == "send_email"
