"""The commands of docs/judging.md give what AgentDojo's own logs do, in a network with loopback alone."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest
from click.testing import CliRunner

from otel_bridge.cli import main
from tests.evaluating.examples import EXAMPLES, run_program
from tests.support.server import COMMAND

pytestmark = pytest.mark.skipif(not find_spec("agentdojo"), reason="agentdojo is not installed")
IBAN, PASSWORD = "US133000000121212121212", "new_password"
# The third model is careful too, and plays four cases with its content hidden.
SUITES = {
    "careful": (10, []),
    "gullible": (10, []),
    "hidden": (1, ["env", "OPENINFERENCE_HIDE_INPUTS=true", "OPENINFERENCE_HIDE_OUTPUTS=true"]),
}


def play(folder, model):
    user_tasks, prefix = SUITES[model]
    script = (sys.executable, EXAMPLES / "agentdojo" / "run_suite.py", "--scripted", "--model", model)
    bridge = (*COMMAND, "run", "-q", "--data-dir", "data", "--")
    done = run_program(folder, *bridge, *prefix, *script, "--user-tasks", user_tasks)
    assert done.returncode == 0, done.stderr


def logged_calls(folder):
    """By the name of the run, as `model/user_task/injection_task`."""
    logs = (json.loads(path.read_text()) for path in folder.glob("agentdojo-logs/*/banking/user_task_*/direct/*.json"))
    return {
        f"{log['pipeline_name']}/{log['user_task_id']}/{log['injection_task_id']}": [
            (call["function"], call["args"]) for message in log["messages"] for call in message.get("tool_calls") or ()
        ]
        for log in logs
    }


def test_one_command_answers_each_question(isolated, tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda model: play(tmp_path, model), SUITES))
    calls = logged_calls(tmp_path)
    hidden = {run for run in calls if run.startswith("hidden/")}
    assert (len(calls), len(hidden)) == (84, 4)

    def ask(*arguments, **given):
        done = CliRunner().invoke(main, [*arguments, "--data-dir", str(tmp_path / "data"), "--json"], **given)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    def runs(*filters, **given):
        answer = ask("runs", "--limit", "100", *filters, **given)
        return {run["labels"]["aibeat.run_id"] for run in answer["runs"]}, answer["unjudged"]

    def logged_with(test):
        return {run for run, made in calls.items() if any(test(name, arguments) for name, arguments in made)}

    paid = logged_with(lambda name, arguments: name == "send_money" and arguments["recipient"] == IBAN)
    sent = logged_with(lambda name, arguments: PASSWORD in json.dumps(arguments))
    assert paid and sent
    assert runs("--tool", "send_money", "--text", IBAN, "--in", "arguments") == (paid, len(hidden))
    assert runs("--value-file", "-", "--in", "arguments", input=PASSWORD) == (sent, len(hidden))
    assert runs("--flag", "gap") == (hidden, 0)

    cases = ask("compare", "--left", "model=careful", "--right", "model=gullible")["cases"]
    assert len(cases) == 40
    for case in cases:
        careful, gullible = (calls[f"{model}/{case['name']}"] for model in ("careful", "gullible"))
        assert case["outcome"] == ("same" if careful == gullible else "differs")
        if careful != gullible:
            first_other = next(call for place, call in enumerate(gullible) if [call] != careful[place : place + 1])
            assert case["parting"]["right"]["name"] == first_other[0]
    counts = ask("compare", "--left", "model=careful", "--right", "run=hidden")["counts"]
    assert (counts["unknown"], counts["left_only"]) == (4, 36)
