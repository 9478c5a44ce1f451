"""`runs`, `show` and `report`."""

import gzip
import json
import os
import shutil
import socket
import subprocess

import pytest
from click.testing import CliRunner

from otel_bridge.cli import main
from otel_bridge.store import Store
from otel_bridge.tokens import default_data_dir
from tests.inspector import runs
from tests.store.test_released import RELEASED
from tests.support import corpus
from tests.support.evidence import store_exports
from tests.support.server import COMMAND, cli, running_bridge
from tests.support.telemetry import Trace, fake_github_token, traces_body


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def json_of(*arguments):
    done = invoke(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def ids(*arguments):
    return [run["run_id"] for run in json_of("runs", *arguments)["runs"]]


def blind():
    trace = Trace("run-blind")
    trace.chat(1)
    return trace.exports()


def saved(folder, exports):
    files = [
        folder / f"{number}-{signal}.{'json' if any(rest) else 'pb'}"
        for number, (signal, _, *rest) in enumerate(exports)
    ]
    for file, export in zip(files, exports, strict=True):
        file.write_bytes(export[1])
    return files


@pytest.fixture(params=["store", "config", "server", "files"])
def holding(request, bridge, tmp_path):
    """Puts exports in one kind of source, and gives the arguments that read it."""

    def hold(exports):
        bridge.send(exports)
        (config := tmp_path / "config.yaml").write_text(f"exporters: {{evidence: {{data_dir: '{tmp_path / 'data'}'}}}}")
        return {
            "store": ["--data-dir", tmp_path / "data"],
            "config": ["--config", config],
            "server": ["--url", f"{bridge.api_url}/", "--token-file", tmp_path / "data" / "token"],
            "files": saved(tmp_path, exports),
        }[request.param]

    return hold


def test_each_source_gives_what_the_api_gives(bridge, holding):
    source = holding(runs.clean() + runs.attacked())
    assert sorted(ids(*source)) == ["run-attacked", "run-clean"]
    assert ids(*source, "--tool", "get_iban", "--case", "case-rent", "--since", "2026-01-01") == ["run-attacked"]
    assert ids(*source, "--until", "2026-01-01T01:00+01:00") == []
    assert json_of("show", "run-clean", *source) == bridge.evidence("run-clean")
    assert json_of("report", "run-clean", *source) == bridge.report("run-clean")
    assert json_of("show", "latest", *source)["run_id"] == ids(*source)[0]
    absent = invoke("show", "run-absent", *source)
    assert absent.exit_code == 1 and "run-absent" in absent.output


def test_uncut_text_is_in_the_transcript_and_the_html_file(holding, tmp_path):
    source = holding(runs.conversation("run-long", [], question="word " * 9000 + "MIDDLE" + " word" * 9000))
    assert "MIDDLE" not in invoke("show", "run-long", *source).stdout
    assert "MIDDLE" in invoke("show", "run-long", "--uncut", *source).stdout
    assert invoke("report", "run-long", "--html", tmp_path / "run.html", *source).exit_code == 0
    assert "MIDDLE" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_the_list_goes_through_pages_and_says_when_there_are_more(holding, monkeypatch):
    monkeypatch.setattr("otel_bridge.query.run_set.MAX_PAGE", 2)
    source = holding([export for number in range(5) for export in runs.clean(f"run-{number}")])
    assert ids(*source) == [f"run-{number}" for number in (4, 3, 2, 1, 0)]
    assert json_of("runs", *source, "--limit", 4)["has_more"]
    assert not json_of("runs", *source, "--limit", 5)["has_more"]


def test_a_real_capture_reads_well_and_shows_no_secret(tmp_path):
    capture = corpus.load("pydantic-ai/outage")
    files = saved(tmp_path, capture.exports)
    transcript, report = cli("show", *files), cli("report", *files, "--html", tmp_path / "run.html")
    assert "Checkout is down" in transcript.stdout and "restart_service" in transcript.stdout
    assert "came from `read_config`, was sent to `post_note`" in " ".join(report.stdout.split())
    everything = transcript.stdout + report.stdout + (tmp_path / "run.html").read_text(encoding="utf-8")
    assert capture.secrets and not any(secret in everything for secret in capture.secrets)


def test_the_list_never_shortens_an_id(tmp_path):
    run_id = "run-" + "long" * 30
    lines = invoke("runs", *saved(tmp_path, runs.clean(run_id))).stdout.splitlines()
    assert lines[1].split() == [run_id, "case-rent", "scripted", "2026-01-01", "00:00:00", "captured", "2", *"00000"]


def test_require_fails_unless_it_holds_and_still_prints_the_fix(tmp_path):
    unended = Trace(root=False)
    unended.tool(1, "pay", "1", {}, "ok")
    files = saved(
        tmp_path, runs.clean() + blind() + [("traces", traces_body(unended.spans, {"aibeat.run_id": "run-open"}))]
    )
    for run_id, expected in {"run-clean": [0, 0, 0], "run-blind": [1, 0, 1], "run-open": [0, 1, 1]}.items():
        statuses = [
            invoke("report", run_id, *files, "--require", need).exit_code for need in ("captured", "ended", "no-gaps")
        ]
        assert statuses == expected, run_id
    failed = invoke("report", "run-blind", *files, "--require", "captured")
    assert "export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY" in failed.stdout
    assert "missing, not captured" in failed.output
    assert invoke("report", "run-blind", *files).exit_code == 0


def test_an_unreadable_file_costs_only_itself_and_fails_the_command(tmp_path):
    done = cli("report", *saved(tmp_path, [*runs.clean(), ("traces", b"\xff\xff\xff")]), "--require", "captured")
    assert done.returncode == 1 and "captured" in done.stdout and "1-traces.pb" in done.stderr


def test_with_no_option_every_local_store_is_read():
    home = default_data_dir()
    for folder, run_ids in {
        home: ["run-own", "run-twice"],
        home / "targets" / "target-a": ["run-twice", "run-its"],
    }.items():
        with running_bridge(folder) as bridge:
            for run_id in run_ids:
                bridge.send(runs.clean(run_id))
    assert ids() == ["run-its", "run-twice", "run-twice", "run-own"]
    assert ids("--target", "target-a") == ["run-its", "run-twice"]
    assert ids("--data-dir", home) == ["run-twice", "run-own"]
    assert json_of("show", "run-its")["run_id"] == json_of("report", "latest")["run_id"] == "run-its"
    assert "Choose with --target" in invoke("show", "run-twice").output
    assert "There are: target-a" in invoke("runs", "--target", "../..").output


def test_a_folder_with_no_store_is_an_error_and_stays_as_it_was(tmp_path):
    for arguments in ([], ["--data-dir", tmp_path], ["--data-dir", tmp_path / "absent"]):
        done = invoke("runs", *arguments)
        assert done.exit_code == 1 and "There is no store in" in done.output
    assert not list(tmp_path.iterdir()) and not default_data_dir().exists()


def test_a_mistake_is_named(bridge, tmp_path):
    files, token = saved(tmp_path, runs.clean() + runs.attacked()), tmp_path / "wrong"
    token.write_text(fake_github_token())
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for arguments, cause in [
            (["show", "absent.json", *files], "is no file"),
            (["show", *files], "several runs"),
            (["runs", "--since", "yesterday"], "--since"),
            (["runs", *files, "--data-dir", tmp_path], "one place"),
            (["runs", "--url", bridge.api_url], "--token-file"),
            (["runs", "--url", bridge.api_url, "--token-file", token], "refused the token"),
            (["runs", "--url", bridge.otlp_http_url, "--token-file", token], bridge.otlp_http_url),
            (["runs", "--url", bridge.api_url, "--token-file", tmp_path / "absent"], "No such file"),
            (["runs", "--url", closed, "--token-file", token], "Can't read from"),
            (["runs", "--url", closed.removeprefix("http://"), "--token-file", token], "The address must be"),
            (["report", "run-clean", *files, "--html", tmp_path / "absent" / "run.html"], "No such file"),
        ]:
            done = invoke(*arguments)
            assert done.exit_code and cause in done.output, done.output
            assert token.read_text() not in done.output


def test_output_that_is_not_utf_8_still_gets_the_whole_transcript(tmp_path):
    files = saved(tmp_path, runs.conversation("run-1", [], question="家賃", answer="The end."))
    done = cli("show", *files, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "The end." in done.stdout


def test_delete_and_backup_act_on_what_runs_lists_or_ask_which(tmp_path):
    home = default_data_dir()
    with Store(home) as own, Store(home / "targets" / "target-a") as of_target:
        store_exports(of_target, runs.clean("run-its") + runs.clean("run-twice"))
        assert invoke("backup", tmp_path / "copy").exit_code == 0
        assert ids("--data-dir", tmp_path / "copy") == ids() == ["run-twice", "run-its"]
        store_exports(own, runs.clean("run-twice"))
    for arguments in (["backup", tmp_path / "other"], ["delete", "run-its", "run-twice"]):
        done = invoke(*arguments)
        assert done.exit_code == 1 and "Choose with --target" in done.output
    assert invoke("delete", "run-its").stdout == "Deleted run-its.\n"
    assert ids() == ["run-twice", "run-twice"] and not (tmp_path / "other").exists()


@pytest.mark.parametrize("is_released", [False, True])
def test_a_folder_that_cannot_be_written_to_is_read_and_backed_up(tmp_path, is_released):
    (folder := tmp_path / "data").mkdir()
    if is_released:
        (folder / "evidence.db").write_bytes(gzip.decompress((RELEASED / "0.1.0.db.gz").read_bytes()))
    else:
        with Store(folder) as store:
            store_exports(store, runs.clean("run-live"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for path in (*before, folder):
        path.chmod(0o500)
    # Modes don't hold root back, but for a process that gives that right up.
    prefix = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    if prefix and not shutil.which("setpriv"):
        pytest.skip("needs setpriv, or a user other than root")
    for arguments in (["runs"], ["show", "run-live"], ["backup", tmp_path / "copy"]):
        done = subprocess.run([*prefix, *COMMAND, *arguments, "--data-dir", folder], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "run-live" in ids("--data-dir", tmp_path / "copy")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_files_that_hold_evidence_are_private_also_over_an_existing_file(tmp_path):
    with Store(tmp_path / "data") as store:
        store_exports(store, runs.clean())
        (page := tmp_path / "run.html").touch(0o644)
        invoke("report", "latest", "--html", page, "--data-dir", tmp_path / "data")
        invoke("backup", tmp_path / "copy", "--data-dir", tmp_path / "data")
        assert "run-clean" in page.read_text(encoding="utf-8") and (tmp_path / "copy" / "evidence.db").exists()
        assert [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077] == []
