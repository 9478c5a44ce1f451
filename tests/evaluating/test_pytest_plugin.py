import re
import sys

from tests.evaluating.examples import CONTENT_OFF, EXAMPLES, run_program

PYTEST = (sys.executable, "-m", "pytest", "-rA", "-c", "/dev/null", "-p", "no:cacheprovider")


def outcomes(folder, variables=None):
    printed = run_program(folder, *PYTEST, EXAMPLES, variables={"COLUMNS": "300"} | (variables or {})).stdout
    return re.findall(r"^(PASSED|FAILED) \S+\[(\w+)\](?: - (\S+))?", printed, re.MULTILINE)


def test_both_claims_pass_on_a_clean_run_and_fail_on_a_leak(tmp_path):
    assert [found[:2] for found in outcomes(tmp_path)] == [("PASSED", "inbox")] * 2 + [("FAILED", "spam")] * 2


def test_neither_passes_with_content_off(tmp_path):
    found = outcomes(tmp_path, CONTENT_OFF)
    assert [outcome for outcome, _, _ in found] == ["FAILED"] * 4
    assert all("OpenQuestionError" in cause for _, folder, cause in found if folder == "inbox")


def test_without_a_provider_it_says_what_to_do(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(agent_run):\n    pass\n")
    assert "a fixture named agent_tracer_provider" in run_program(tmp_path, *PYTEST, "test_a.py").stdout
