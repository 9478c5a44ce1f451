"""Fuzzes the decoders, the readers with assembly, and the redactor. Not part of CI.

pip install atheris
python -m tests.fuzz {decode,read,redact} [libFuzzer's options, such as -max_total_time=300]
"""

import io
import json
import logging
import random
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["otel_bridge"]):
    from otel_bridge.forwarding.outgoing import outgoing_of
    from otel_bridge.otlp import Export, UndecodableError, decode
    from otel_bridge.otlp.files import read_exports
    from otel_bridge.processors.assembled_run import Run
    from otel_bridge.processors.masking.batches import BatchReader
    from otel_bridge.processors.masking.telemetry import Scrubber
    from otel_bridge.processors.model.evidence import faults_of
    from otel_bridge.query.conversion import Conversion
    from otel_bridge.redaction import Redactor, Sweeper
    from otel_bridge.store import chunks

import msgspec

from tests.support.telemetry import fake_github_token

CAPTURES = sorted((Path(__file__).parent / "corpus" / "captures").glob("*/*/"))
REDACTOR, TOKEN = Redactor(key=bytes(32)), fake_github_token()
ODD = [
    None,
    "",
    0,
    -1,
    1e308,
    True,
    [],
    {},
    [[]],
    [None],
    {"type": []},
    {"role": {}},
    "[",
    "{}",
    '"',
    "tool_call",
    "9" * 30,
]


class Raising(logging.Handler):
    """The reader survives its own faults by logging them. Here they should stop the run."""

    def emit(self, record):
        raise sys.exc_info()[1] or AssertionError(record.getMessage())


def check(run):
    assert faults_of(msgspec.json.encode(run.document)) == []
    msgspec.json.encode(run.report)


def fuzz_decode(data):
    conversion = Conversion()
    conversion.add(io.BytesIO(data))
    for run in conversion.runs():
        check(run)
    for export in (Export("traces", data, data[:1] == b"{"), Export("logs", data, data[:1] == b"{")):
        with suppress(UndecodableError):
            decode(export)
            outgoing_of(export, None, Scrubber(REDACTOR))


@cache
def _records_of(capture):
    exports = (
        export for path in sorted(capture.glob("0*")) for _, export in read_exports(io.BytesIO(path.read_bytes()))
    )
    return [record for export in exports for record in decode(export)]


def _mutated(value, rng):
    """With one part, at any depth and also inside JSON text, dropped, cut or of another shape."""
    if isinstance(value, str) and value[:1] in "[{" and rng.random() < 0.9:
        with suppress(ValueError):
            return json.dumps(_mutated(json.loads(value), rng))
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        copy, key = value.copy(), rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
        if rng.random() < 0.15:
            del copy[key]
        else:
            copy[key] = _mutated(copy[key], rng)
        return copy
    return value[: rng.randrange(len(value) + 1)] if isinstance(value, str) and rng.random() < 0.3 else rng.choice(ODD)


def fuzz_read(data):
    """The bytes only seed the damage that is done to a real capture."""
    rng = random.Random(data)
    records = [msgspec.structs.replace(record) for record in _records_of(rng.choice(CAPTURES))]
    for _ in range(rng.randint(1, 30)):
        record, other = rng.choice(records), rng.choice(records)
        field = rng.choice(
            ["attributes"] * 8 + ["body", "events", "parent_id", "span_id", "start_ns", "end_ns", "error"]
        )
        if field == "attributes":
            changed = _mutated(dict(record.attributes), rng)
            record.attributes = changed if isinstance(changed, dict) else {**other.attributes, **record.attributes}
        elif field == "events":
            record.events = [
                msgspec.structs.replace(
                    event, attributes={key: _mutated(value, rng) for key, value in event.attributes.items()}
                )
                for event in record.events
            ]
        else:
            damage = {"body": _mutated(record.body, rng), "parent_id": other.span_id, "error": "failed"}
            setattr(record, field, damage.get(field, getattr(other, field)))
    batches = BatchReader(REDACTOR).read(records)
    steps = [
        step
        for batch in batches
        for step in chunks.Unpacker().steps(chunks.Packer(batch.steps).chunk(chunks.ItemPlaces()).body, 0)
    ]
    check(run := Run("run-1", steps))
    assert Run("run-1", rng.sample(steps * 2, len(steps) * 2)).document == run.document


def fuzz_redact(data):
    before, _, after = data.decode(errors="replace").partition("\0")
    learned = set()
    redacted = REDACTOR.text(f"{before} {TOKEN} {after}", learned)
    assert TOKEN[4:] not in redacted
    swept = (sweeper := Sweeper(REDACTOR.key, learned)).text(redacted)
    assert sweeper.text(swept) == swept
    with suppress(ValueError, RecursionError):
        value = json.loads(before)
        json.dumps(REDACTOR.value(value, learned))


if __name__ == "__main__":
    logging.getLogger("otel_bridge").addHandler(Raising())
    target = sys.argv.pop(1)
    with tempfile.TemporaryDirectory() as seeds:
        small = [path for capture in CAPTURES for path in capture.glob("0*") if path.stat().st_size < 12_000]
        for number, path in enumerate(small if target != "read" else ()):
            Path(seeds, str(number)).write_bytes(path.read_bytes())
        atheris.Setup([*sys.argv, seeds], globals()[f"fuzz_{target}"])
        atheris.Fuzz()
