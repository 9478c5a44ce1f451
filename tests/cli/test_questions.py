"""The filters of `runs` and `export`, and `compare`."""

import json
import logging

import pytest
from click.testing import CliRunner

from otel_bridge.cli import main
from tests.questions.runs import acting
from tests.support.telemetry import fake_github_token

TOKEN, ESCAPE = fake_github_token(), "\x1b]0;title\x07\n"


@pytest.fixture
def ask(bridge, tmp_path):
    bridge.send(acting("run-clean", [("read", {}, TOKEN)], model="small"))
    bridge.send(acting("run-leak", [("read", {}, TOKEN), (f"mail{ESCAPE}", {"body": TOKEN}, "ok")], model="large"))
    bridge.send(acting("run-blind", [("read", {}, TOKEN)], model="large", case="case-other", content=False))
    place = ["--url", bridge.api_url, "--token-file", tmp_path / "data" / "token"]
    return lambda *arguments, **given: CliRunner().invoke(main, list(map(str, [*arguments, *place])), **given)


def test_a_secret_is_given_by_pipe_file_or_variable_and_reaches_no_address_or_log(ask, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    (file := tmp_path / "secret.txt").write_bytes(f"{TOKEN}\r\n".encode("utf-8-sig"))
    for way in (["--value-file", "-"], ["--value-file", file], ["--value-env", "SOUGHT"]):
        done = ask("runs", *way, "--in", "arguments", input=f"{TOKEN}\n", env={"SOUGHT": TOKEN})
        assert "run-leak  mail" in done.stdout and "run-clean" not in done.stdout
        assert "1 run could not be judged" in done.stderr
        assert TOKEN not in done.output and "\x1b" not in done.output
    assert "/v1/searches" in caplog.text and TOKEN not in caplog.text


def test_the_api_refuses_a_value_in_an_address_and_quotes_no_body(bridge):
    assert bridge.get("/v1/runs", value="a word").status_code == 400
    for body in (TOKEN, json.dumps({TOKEN: 1}), json.dumps({"flag": TOKEN}), json.dumps({"value": [TOKEN]})):
        headers = {"Authorization": f"Bearer {bridge.token}"}
        answer = bridge.http.post(f"{bridge.api_url}/v1/searches", content=body, headers=headers)
        assert answer.status_code == 400 and TOKEN not in answer.text


def test_each_answer_tells_of_the_runs_that_could_not_be_judged(ask):
    assert json.loads(ask("runs", "--tool", "mail*", "--json").stdout)["unjudged"] == 1
    counted = ask("runs", "--tool", "mail*", "--count")
    assert counted.stdout == "1\n" and "1 run could not be judged" in counted.stderr
    assert "1 run could not be judged" in ask("export", "--tool", "mail*").stderr
    assert json.loads(ask("export", "--tool", "mail*", "--unjudged").stdout)["run_id"] == "run-blind"
    assert "Every run could be judged" in ask("runs", "--tool", "read").stderr
    assert "'*name*', 3 runs would" in ask("runs", "--tool", "rea").stderr


def test_compare_says_where_each_case_parts(ask):
    done = ask("compare", "--left", "model=small", "--right", "model=large")
    assert [line.split()[0] for line in done.stdout.splitlines()] == [
        *("differs:", "case-rent", "run-clean", "run-leak", "right_only:", "case-other")
    ]
    assert "\x1b" not in done.stdout


def test_compare_reads_each_suite_from_its_own_file(ask, tmp_path):
    for model in ("small", "large"):
        ask("export", "--model", model, "-o", tmp_path / model)
    done = ask("compare", "--left-from", tmp_path / "small", "--right-from", tmp_path / "large", "--json")
    assert [case["outcome"] for case in json.loads(done.stdout)["cases"]] == ["differs", "right_only"]


def test_a_mistake_is_named(ask):
    for arguments, cause in [
        (["runs", "--tool", ""], "blank"),
        (["runs", "--flag", "leak"], "secret_sent"),
        (["runs", "--in", "results"], "--in goes with"),
        (["runs", "--value-env", TOKEN], "no such variable"),
        (["runs", "--value-file", "-"], "1 to 65,536 characters"),
        (["compare", "--left", "model=small"], "--right"),
        (["compare", "--left", "model=small", "--right", "model=tiny"], "No run is in the right suite"),
        (["compare", "--left", "model=small", "--right", "since=noon"], "since"),
    ]:
        done = ask(*arguments)
        assert done.exit_code and cause in done.output and TOKEN not in done.output, done.output
