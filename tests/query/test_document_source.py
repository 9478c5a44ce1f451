"""Evidence documents, read back."""

import gzip
import json

import pytest

from otel_bridge import OpenQuestionError, open_runs
from otel_bridge.query.document_report import report_of
from tests.cli.test_reading import ids, invoke, json_of
from tests.questions.runs import content_off, mailing
from tests.support import corpus
from tests.support.evidence import assembled
from tests.support.telemetry import fake_github_token

TOKEN = fake_github_token()
LEAK = assembled(mailing({"resourceSpans": [], "é": TOKEN}, TOKEN).exports(), "run-leak")[0]
BLIND = assembled(content_off().exports(), "run-blind")[0]
LINES = f"{json.dumps(LEAK, ensure_ascii=False)}\n{json.dumps(BLIND)}\n"
SAVED = {
    "lines": LINES.encode(),
    "windows": ("\n" + LINES + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": LINES.encode("utf-16"),
    "gzip": gzip.compress(LINES.encode()),
    "twice": LINES.encode() * 2,
    "list": json.dumps([LEAK, BLIND]).encode(),
    "laid out": "\n".join(json.dumps(document, indent=2, sort_keys=True) for document in (LEAK, BLIND)).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_documents_are_read_however_they_were_saved(tmp_path, form):
    (file := tmp_path / "saved").write_bytes(SAVED[form])
    assert sorted(ids(file)) == ["run-blind", "run-leak"]
    assert json_of("show", "run-leak", file) == LEAK


def test_every_command_reads_a_folder_from_the_file_exporter(tmp_path):
    (folder := tmp_path / "evidence").mkdir()
    (folder / "notes.txt").write_text("Not a run.")
    for document in (LEAK, BLIND):
        (folder / f"{document['run_id']}.json").write_text(json.dumps(document) + "\n")
    assert ids(folder, "--flag", "secret_sent") == ["run-leak"]
    assert json.loads(invoke("export", folder, "--flag", "gap").stdout) == BLIND
    assert "no labels" in invoke("runs", folder, "--label", "suite=a").stderr
    assert len(ids(folder, "--label", "model=scripted")) == 2
    assert "send_email" in invoke("show", folder / "run-leak.json").stdout
    done = invoke("report", "run-blind", folder, "--require", "no-gaps", "--html", tmp_path / "run.html")
    assert done.exit_code == 1 and "content_not_captured" in done.stdout and "document alone" in done.stdout
    assert "read_config" in (tmp_path / "run.html").read_text()


def test_a_bad_document_is_named_and_costs_no_other(tmp_path):
    lines = [json.dumps(BLIND)[:-9], json.dumps(BLIND | {"events": [7]}), json.dumps(LEAK)]
    (file := tmp_path / "runs.jsonl").write_text("\n".join([*lines, json.dumps(LEAK | {"case_id": "case-other"})]))
    done = invoke("export", file)
    assert done.exit_code == 1 and json.loads(done.stdout) == LEAK
    assert [line.split(": ")[2] for line in done.stderr.splitlines()[:3]] == ["line 1", "line 2", "line 4"]
    with pytest.raises(ValueError, match="line 1"):
        open_runs(file)


def test_what_a_document_cut_stays_a_gap(tmp_path):
    document = assembled(mailing("ok", None, answer="x " * 40_000 + "mkMiddle" + " x" * 40_000).exports())[0]
    (file := tmp_path / "cut.json").write_text(json.dumps(document))
    assert open_runs(file).where(text="mkMiddle").totals().unjudged == 1
    with pytest.raises(OpenQuestionError, match="cut_to_limits"):
        open_runs(file).get("run-test").said("mkMiddle")


@pytest.mark.parametrize("name", corpus.CAPTURES[::3])
def test_all_that_the_report_of_a_document_claims_is_in_the_real_report(name):
    document, real = assembled(corpus.load(name).exports)
    report = report_of(document)
    for key in ("run_id", "case_id", "status", "ended", "redactions", "secret_flows"):
        assert report[key] == real[key], key
    assert set(report["models"]) <= set(real["models"]) and set(report["agents"]) <= set(real["agents"])
    gaps = [
        [(gap["id"], gap["message"]) for gap in one["findings"] if gap["severity"] == "gap"] for one in (report, real)
    ]
    assert gaps[0] == gaps[1]
