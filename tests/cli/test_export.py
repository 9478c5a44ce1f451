import json

import pytest
from click.testing import CliRunner

from otel_bridge.cli import main
from otel_bridge.store import Store
from tests.questions.runs import content_off, mailing
from tests.support.evidence import store_exports

LONG = "x " * 40_000 + "mkMiddle" + " x" * 40_000


@pytest.fixture
def export(tmp_path):
    with Store(tmp_path / "data") as store:
        for trace in (
            mailing("ok", None, run_id="run-a"),
            mailing("ok", "Hi", run_id="run-b", answer=LONG),
            content_off("run-c"),
        ):
            store_exports(store, trace.exports())
    return lambda *options: CliRunner().invoke(
        main, ["export", "--data-dir", str(tmp_path / "data"), *map(str, options)]
    )


def test_it_writes_the_runs_that_the_filters_choose_to_a_private_file(export, tmp_path):
    (output := tmp_path / "runs.jsonl").write_text("old")
    done = export("--tool", "read_config", "-o", output)
    assert "Exported 3 runs, 1 with gaps." in done.output
    assert [json.loads(line)["run_id"] for line in output.read_text().splitlines()] == ["run-c", "run-b", "run-a"]
    assert not output.stat().st_mode & 0o077
    assert export("--tool", "send_email", "--format", "messages", "-o", output).exit_code == 0
    assert json.loads(output.read_text())["messages"][-1]["content"] == LONG


def test_atif_is_a_folder_with_a_file_for_each_run(export, tmp_path):
    assert "Name their folder" in export("--format", "atif").output
    assert export("--format", "atif", "-o", tmp_path / "out").exit_code == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["run-a.json", "run-b.json", "run-c.json"]
