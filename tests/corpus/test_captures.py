"""Every capture gives its scenario back, and its golden document.

`UPDATE_GOLDEN=1 python dev.py test tests/corpus` rewrites the golden files that differ, then fails: read them.
"""

import json
import os
import random
import re

import pytest

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.processors.model.steps import Loss
from otel_bridge.processors.reading.emitters import identify
from otel_bridge.redaction import Redactor
from tests.corpus.script import Comparison
from tests.support.corpus import CAPTURES, load
from tests.support.evidence import KEY, assembled, finding_ids

LEAKY = {
    "openinference-agno",
    "openinference-crewai",
    "openinference-openai-agents",
    "openlit-openai",
    "semantic-kernel",
}


@pytest.fixture(scope="module", params=CAPTURES)
def replayed(request):
    capture = load(request.param)
    return capture, *assembled(capture.exports)


def test_the_evidence_is_the_scripted_conversation(replayed):
    capture, document, report = replayed
    assert Comparison(capture.scenario, capture.meta, capture.telemetry, document).run(report) == []
    assert not [secret for secret in capture.secrets if secret in json.dumps([document, report])]


def test_the_report_names_the_emitter_and_raises_no_false_alarm(replayed):
    capture, _, report = replayed
    expected = set()
    if not capture.meta["content"]:
        expected = {"content_not_captured", *([Loss.LEAK.value] if capture.meta["emitter"] in LEAKY else [])}
    # What a framework sends beside the conversation may be left unread, but never as a gap.
    found = {
        each["id"] for each in report["findings"] if (each["id"], each["severity"]) != ("unread_content", "notice")
    }
    assert found - {"run_not_ended", "argument_masked"} == expected
    for emitter in report["emitters"]:
        assert identify(emitter["scope"], emitter["version"] or "", emitter["dialect"]).fix != identify("", "", "").fix


def test_the_document_is_the_golden_one(replayed):
    capture, document, report = replayed
    head = {key: value for key, value in document.items() if key != "events"}
    # The sequence is the line's place, and the event id follows from it.
    events = [{key: event[key] for key in ("type", "data", "occurred_at")} for event in document["events"]]
    summary = {"status": report["status"], "findings": finding_ids(report), "usage": report["usage"]}
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in (head, *events, summary))
    # Fingerprints differ with the fake credentials, so they are numbered.
    for number, fingerprint in enumerate(dict.fromkeys(re.findall(r"\[redacted:[^:\]]+:(\w+)\]", text)), 1):
        text = text.replace(fingerprint, str(number))
    golden = capture.folder / "evidence.jsonl"
    expected = golden.read_text(encoding="utf-8") if golden.exists() else ""
    if text != expected and os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(text, encoding="utf-8", newline="\n")
        pytest.fail(f"rewrote {golden}: read the diff, and run again")
    assert text.splitlines() == expected.splitlines()


def test_order_and_repeats_change_nothing(replayed):
    capture, _, _ = replayed
    records = [record for export in capture.exports for record in decode(Export(*export, "run-test"))]
    scrambled = [[record] for record in records * 2]
    random.Random(0).shuffle(scrambled)

    def document(exports):
        reader = BatchReader(Redactor(key=KEY))
        return Run(
            "run-test", [step for export in exports for batch in reader.read(export) for step in batch.steps]
        ).document

    assert document(scrambled) == document([records])
