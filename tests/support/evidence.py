"""Runs exports through the pipeline with no server, and reads documents at a glance."""

import json

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.query.conversion import Conversion
from otel_bridge.redaction import Redactor

KEY = bytes(range(32))


def store_exports(store, exports, run_id=None):
    """Each export is (signal, protobuf body), or (signal, body, is_json)."""
    reader = BatchReader(Redactor(key=store.key))
    for signal, body, *is_json in exports:
        if batches := reader.read(decode(Export(signal, body, any(is_json), run_id))):
            store.write(batches)


def converted(exports, run_id=None, key=KEY):
    """Each run by its id, with no database."""
    conversion = Conversion(run_id=run_id, key=key)
    for signal, body, *is_json in exports:
        conversion.add_export(Export(signal, body, any(is_json)))
    return {run.run_id: run for run in conversion.runs()}


def assembled(exports, run_id="run-test"):
    """The valid document and the report of the run `run_id`, which is also sent as the exports' header."""
    run = converted(exports, run_id)[run_id]
    assert faults_of(json.dumps(run.document)) == []
    return run.document, run.report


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


def run_of(trace):
    """The document and the report of a hand-made trace."""
    return assembled(trace.exports())


def attributes_of(document, kind):
    return [data["attributes"] for data in events_of(document, kind)]


def lifecycle_of(document, name):
    return [data for data in events_of(document, "lifecycle") if data["name"] == name]
