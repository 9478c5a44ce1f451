"""Times decoding, reading and redaction for each emitter's captures, and then assembly, in CPU time for each byte.

    python -m benchmarks.dialects [FOLDER ...]

A folder holds one folder for each emitter, with exports named `*-traces.pb`, `*-logs.json` and so on below it.
"""

import argparse
import time
from pathlib import Path

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.assembled_run import Run, split_runs
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.redaction import Redactor
from otel_bridge.tuning import collect_garbage_rarely

ROUNDS = 3


def exports_in(folder):
    for path in sorted(folder.iterdir()):
        signal = path.stem.rpartition("-")[2]
        if signal in ("traces", "logs") and path.suffix in (".pb", ".json"):
            yield Export(signal, path.read_bytes(), path.suffix == ".json")


def read(captures):
    """The steps of each trace."""
    traces, redactor = {}, Redactor(key=bytes(32))
    for number, exports in enumerate(captures):
        reader = BatchReader(redactor)
        for export in exports:
            for batch in reader.read(decode(export)):
                traces.setdefault((number, batch.key), []).extend(batch.steps)
    return list(traces.values())


def assemble(traces):
    for trace in traces:
        for run_id, steps in split_runs([trace])[0].items():
            Run(run_id, steps)


def least_seconds(work, *arguments):
    times = []
    for _ in range(ROUNDS):
        began = time.thread_time()
        work(*arguments)
        times.append(time.thread_time() - began)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path("tests/corpus/captures")])
    rows = []
    collect_garbage_rarely()
    for emitter in (path for folder in parser.parse_args().folders for path in folder.iterdir() if path.is_dir()):
        captures = [list(exports_in(folder)) for folder in emitter.iterdir() if folder.is_dir()]
        if size := sum(len(export.body) for exports in captures for export in exports):
            traces = read(captures)
            reading, assembling = least_seconds(read, captures), least_seconds(assemble, traces)
            rows.append((reading / size * 1e9, assembling / size * 1e9, size / 1000, emitter.name))
    print("reading, ns a byte  assembling      kB  emitter")
    for row in sorted(rows, reverse=True):
        print("{:18.0f} {:11.0f} {:7.0f}  {}".format(*row))


if __name__ == "__main__":
    main()
