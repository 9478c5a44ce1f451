"""Runs exports through the pipeline with no server, and reads documents at a glance."""

import json

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store

KEY = bytes(range(32))


def store_exports(store, exports, run_id=None):
    """Each export is (signal, protobuf body), or (signal, body, is_json)."""
    reader = BatchReader(Redactor(key=store.key))
    for signal, body, *is_json in exports:
        if batches := reader.read(decode(Export(signal, body, any(is_json), run_id))):
            store.write(batches)


def assembled(exports, run_id="run-test"):
    """The valid document and the report of the run `run_id`, which is also sent as the exports' header."""
    with Store(None) as store:
        store.key = KEY
        store_exports(store, exports, run_id)
        document, report = store.read(run_id)
    assert faults_of(json.dumps(document)) == []
    return document, report


def events_of(document, *types):
    return [event["data"] for event in document["events"] if event["type"] in types]


def story(document):
    """One short line for each message, call, result and error."""
    lines = []
    for event in document["events"]:
        data = event["data"]
        if event["type"] == "message":
            lines.append(f"{data['role']}: {data['text']}")
        elif event["type"] == "tool.call":
            lines.append(f"call {data['name']} {json.dumps(data['arguments'], ensure_ascii=False)}")
        elif event["type"] == "tool.result":
            lines.append(f"{'failed' if data['is_error'] else 'result'} {data['name']}: {data['result']}")
        elif event["type"] == "run.error":
            lines.append(f"error: {data['message']}")
    return lines


def finding_ids(report):
    return [finding["id"] for finding in report["findings"]]
