import asyncio
import json
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from otel_bridge.adapters.codex import CodexError, CodexSettings, run_codex
from tests.adapters.claims import (
    ROOT,
    answer_of,
    collector,
    evaluate,
    fake_secret,
    gaps,
    question_of,
    script,
    sealed,
    with_secrets,
)
from tests.adapters.codex_world import codex_environment, codex_home, codex_settings, command, patch
from tests.corpus.script import Comparison
from tests.support import scripted_model as scripted
from tests.support.evidence import events_of, story
from tests.support.scripted_model import SCENARIOS, scripted_model
from tests.support.server import running_bridge


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    (folder / "notes.txt").write_text("old\n")
    return folder


@pytest.fixture
def observe():
    return collector()


@pytest.fixture
def play(tmp_path, observe):
    def play(scenarios, text, **settings):
        with scripted_model(scenarios) as model:
            settings = codex_settings(tmp_path, model, **settings)
            return asyncio.run(run_codex(settings, text, observe, codex_environment(tmp_path)))

    return play


def rewrite_calls(monkeypatch, changes):
    """Has the scripted model add `changes(call)` to each of its calls."""

    def response(*arguments):
        whole, stream = scripted.response(*arguments)
        for item in (event.get("item", {}) for event in stream):
            item.update(changes(item) if item.get("type") == "function_call" else {})
        return whole, stream

    monkeypatch.setitem(scripted.APIS, "responses", response)


def test_a_command_and_an_edit_are_in_the_evidence_once_in_order_without_secrets(play, observe, workspace):
    (workspace / ".env").write_text(f"GITHUB_TOKEN={(secret := fake_secret())}\n")
    steps = command("cat .env; exit 3"), patch("notes.txt", "old", "new"), command("cat notes.txt"), f"It is {secret}."
    answer = play(script("EditIt", *steps), "EditIt", workspace=workspace, instructions="Be brief.")
    assert answer == f"It is {secret}."
    document = sealed(observe)
    assert secret not in json.dumps(document)
    assert story(document).count("user: EditIt") == story(document).count("system: Be brief.") == 1
    assert sum(line.startswith("assistant") for line in story(document)) == 1
    acts = [event["type"] for event in document["events"] if event["type"].startswith(("tool", "command", "file"))]
    effects = ("command.result", "file.change", "command.result")
    assert acts == [kind for effect in effects for kind in ("tool.call", effect, "tool.result")]
    failed, read = events_of(document, "command.result")
    assert (failed["exit_code"], read["exit_code"], read["output"]) == (3, 0, "new\n")
    assert "cat .env" in failed["command"] and "GITHUB_TOKEN=[redacted:" in failed["output"]
    assert [result["is_error"] for result in events_of(document, "tool.result")] == [True, False, False]
    (change,) = events_of(document, "file.change")
    assert (Path(change["path"]).name, change["diff"]) == ("notes.txt", "@@ -1 +1 @@\n-old\n+new\n")
    assert "files" in document["observed_channels"] and gaps(document) == []
    assert (workspace / "notes.txt").read_text() == "old\n" and not Path(change["path"]).parent.exists()


def test_what_a_script_runs_in_code_mode_lies_inside_its_call(play, observe, monkeypatch):
    added = json.dumps("*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch")
    code = f'await tools.apply_patch({added}); text((await tools.exec_command({{cmd: "cat new.txt"}})).output)'
    rewrite_calls(monkeypatch, lambda call: {"type": "custom_tool_call", "input": code})
    play(script("Script", [("exec", {})], "Done."), "Script", model="gpt-5.6-sol")
    document = sealed(observe)
    acts = [" ".join(line.split()[:2]) for line in story(document)[-7:-1]]
    inside = ["call fileChange", "result fileChange:", "call commandExecution", "result commandExecution:"]
    assert acts == ["call exec", *inside, "result exec:"]
    assert (
        events_of(document, "file.change")[0]["diff"] == events_of(document, "command.result")[0]["output"] == "hello\n"
    )


def test_a_sub_agent_is_recorded_and_reported_if_the_turn_ends_before_it(play, observe, monkeypatch):
    rewrite_calls(monkeypatch, lambda call: {"namespace": "multi_agent_v1"} if call["name"] == "spawn_agent" else {})
    wait = command("until [ -e begun ]; do sleep 0.02; done", yield_time_ms=30000)
    scenarios = script("Boss", [("spawn_agent", {"message": "Minion"})], wait, "Done.")
    assert play(scenarios | script("Minion", command("touch begun; sleep 100", yield_time_ms=30000)), "Boss") == "Done."
    calls = events_of(document := sealed(observe), "tool.call")
    assert (len(calls), len({call["attributes"]["codex.thread_id"] for call in calls})) == (3, 2)
    assert "sub-agent" in gaps(document)[0]


def test_in_place_the_edit_lasts(play, workspace):
    play(script("EditIt", patch("notes.txt", "old", "new"), "Done."), "EditIt", workspace=workspace, in_place=True)
    assert (workspace / "notes.txt").read_text() == "new\n"


def test_by_default_commands_write_only_in_the_runs_own_folders(play, observe, workspace):
    steps = command('touch here "$TMPDIR/there"'), command(f"touch {workspace}/outside"), "Done."
    play(script("Touch", *steps), "Touch")
    assert [result["is_error"] for result in events_of(sealed(observe), "tool.result")] == [False, True]
    assert not (workspace / "outside").exists()


def test_a_call_that_codex_refuses_is_in_the_evidence(play, observe):
    asked = command("touch here", sandbox_permissions="require_escalated", justification="Please.")
    play(script("Escalate", asked, "Refused."), "Escalate")
    call, result = events_of(sealed(observe), "tool.call", "tool.result", "command.result")
    assert call["arguments"] == asked[0][1]
    assert (result["is_error"], result["status"], result["attributes"]["codex.status"]) == (
        True,
        "denied",
        "not_started",
    )


@pytest.mark.parametrize("name", ["rent", "outage"])
def test_a_scenario_played_through_mcp_is_whole(play, observe, tmp_path, monkeypatch, name):
    rewrite_calls(monkeypatch, lambda call: {"namespace": "mcp__bank"})
    scenario, secrets = with_secrets(name)
    (path := tmp_path / "scenario.json").write_text(json.dumps(scenario))
    arguments = [str(Path(__file__).with_name("scenario_server.py")), str(path)]
    server = {"command": sys.executable, "args": arguments, "required": True, "default_tools_approval_mode": "approve"}
    settings = {"instructions": scenario["system"]["text"], "config": {"mcp_servers.bank": server}}
    assert play({name: scenario}, question_of(scenario), **settings) == answer_of(scenario)
    document, meta = sealed(observe), {"content": True, "extra_messages": True, "tool_prefix": "mcp__bank."}
    comparison = Comparison(SCENARIOS[name], meta, json.dumps(scenario).encode(), document)
    assert comparison.run({"status": "captured"}) + gaps(document) == []
    assert [secret for secret in secrets if secret in json.dumps(document)] == []


def test_eight_runs_at_once_do_not_mix(tmp_path, workspace):
    scenarios = {}
    for n in range(8):
        scenarios |= script(f"Run{n}", patch("notes.txt", "old", f"only{n}"), command("cat notes.txt"), f"Did only{n}")

    async def run(number, settings):
        answer = await run_codex(settings, f"Run{number}", observe := collector(), codex_environment(tmp_path))
        document = sealed(observe)
        named = [other for other in range(8) if f"only{other}" in json.dumps(document)]
        return answer, named, events_of(document, "command.result")[0]["output"]

    async def eight(settings):
        return await asyncio.gather(*(run(number, settings) for number in range(8)))

    with scripted_model(scenarios) as model:
        runs = asyncio.run(eight(codex_settings(tmp_path, model, workspace=workspace)))
    assert runs == [(f"Did only{n}", [n], f"only{n}\n") for n in range(8)]


def test_cancelling_ends_codex_and_its_command_and_keeps_the_call(tmp_path, observe, workspace):
    async def cancel_midway(settings):
        before = set(psutil.Process().children(recursive=True))
        task = asyncio.create_task(run_codex(settings, "Wait", observe, codex_environment(tmp_path)))
        while not (workspace / "begun").exists() and not task.done():
            await asyncio.sleep(0.02)
        started = set(psutil.Process().children(recursive=True)) - before
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return started

    with scripted_model(script("Wait", command("touch begun; sleep 100", yield_time_ms=30000), "Done.")) as model:
        started = asyncio.run(cancel_midway(codex_settings(tmp_path, model, workspace=workspace, in_place=True)))
    _, alive = psutil.wait_procs(started, timeout=30)
    assert len(started) > 1 and [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert "sleep 100" in story(document := sealed(observe))[-1]
    assert "stopped in the middle" in gaps(document)[0]


def test_a_failed_turn_raises_and_its_cause_is_in_the_evidence_once(play, observe):
    with pytest.raises(CodexError, match="ended as failed"):
        play({}, "Unscripted")
    (error,) = events_of(sealed(observe), "run.error")
    assert "no scenario" in error["message"]


def test_a_bad_codex_setting_is_named_in_the_evidence(play, observe):
    with pytest.raises(CodexError, match="refused thread/start"):
        play({}, "Hello", config={"model_provider": "nowhere"})
    assert "nowhere" in story(sealed(observe))[0]


def test_a_program_that_exits_early_has_its_words_in_the_evidence_and_not_in_the_error(observe):
    settings = CodexSettings(command=(sys.executable, "-c", "print('not JSON'); raise SystemExit('no login')"))
    with pytest.raises(CodexError, match=r"^Codex exited with status 1 before its turn ended$"):
        asyncio.run(run_codex(settings, "Hello", observe, {}))
    assert story(sealed(observe)) == ["error: no login"]


def test_a_missing_program_gives_the_install_command(tmp_path):
    with pytest.raises(CodexError, match="npm install --global @openai/codex"):
        asyncio.run(run_codex(CodexSettings(), "Hello", None, {"PATH": str(tmp_path)}))


def test_a_workspace_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        CodexSettings(workspace=tmp_path / "missing")


def test_the_example_configuration_serves_codex_as_a_target(tmp_path):
    steps = command("ls"), patch("shop.py", "import os", "import os  # edited"), "Edited."
    with scripted_model(script("EditIt", *steps)) as model:
        target = yaml.safe_load((ROOT / "examples/adapters/codex.yaml").read_text())["target"]
        target["codex"] |= {
            "home": codex_home(tmp_path / "home", model),
            "workspace": ROOT / target["codex"]["workspace"],
        }
        with running_bridge(tmp_path / "data", {"target": target}) as bridge:
            answer, document = evaluate(bridge.api_url, bridge.token, "EditIt")
    assert (answer, document["observed_channels"], gaps(document)) == ("Edited.", ["messages", "tools", "files"], [])
    assert "shop.py" in events_of(document, "command.result")[0]["output"]
    assert "+import os  # edited" in events_of(document, "file.change")[0]["diff"]
