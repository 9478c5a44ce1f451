"""Times `otel-bridge serve` and MLflow, the fastest peer, on the same workload in one run.

    python -m venv PEER_ENV && PEER_ENV/bin/pip install mlflow
    unshare -n sh -c 'ip link set lo up; python -m benchmarks.side_by_side --mlflow PEER_ENV'

Needs Linux, psutil and opentelemetry-proto. Without --mlflow it times the bridge alone.
Every document is read back and checked, so work put off until reading is counted too.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import run_peer, workload
from benchmarks.served import Served, serving

RUNS = {"small": 2048, "typical": 800, "long": 32}


def send(bridge: Served, body: bytes) -> int:
    for _ in range(10):
        if (status := bridge.post(body)) != 503:
            break
        time.sleep(1)
    assert status == 200, f"export answered {status}"
    return bridge.usage()[1]


def read(bridge: Served, run: workload.Run) -> float:
    began = time.monotonic()
    document = bridge.evidence(run.run_id)
    seconds = time.monotonic() - began
    assert document, f"no evidence for {run.run_id}"
    kinds = [event["type"] for event in document["events"]]
    assert kinds.count("tool.call") == kinds.count("tool.result") == run.tool_calls, f"{run.run_id}: wrong calls"
    assert kinds.count("message") == run.tool_calls + 3, f"{run.run_id}: wrong messages"
    assert not run.secret or run.secret not in json.dumps(document), f"{run.run_id}: secret kept"
    return seconds


def measure(profile: str, runs: int, seed: int, batch_size: int) -> dict[str, float]:
    bodies = [batch.SerializeToString() for batch in workload.batches(profile, runs, seed, batch_size=batch_size)]
    truth = workload.expected(profile, runs, seed)
    spans = sum(run.span_count for run in truth)
    with tempfile.TemporaryDirectory() as scratch:
        launched = time.monotonic()
        with serving(Path(scratch)) as bridge, ThreadPoolExecutor(4) as pool:
            startup = time.monotonic() - launched
            warm_up = workload.batches("small", 32, seed + 1, batch_size=8, concurrent=1)
            list(pool.map(lambda batch: send(bridge, batch.SerializeToString()), warm_up))
            idle, began = bridge.usage()[0], time.monotonic()
            memory = max(pool.map(lambda body: send(bridge, body), bodies))
            wall, ingested = time.monotonic() - began, bridge.usage()[0]
            reads = [read(bridge, run) for run in truth]
            finished = bridge.usage()[0]
        disk = sum(path.stat().st_size for path in Path(scratch, "data").rglob("*") if path.is_file())
    return {
        "spans_per_cpu_s": spans / (ingested - idle),
        "spans_per_cpu_s_with_reads": spans / (finished - idle),
        "spans_per_s": spans / wall,
        "read_trace_median_ms": 1000 * statistics.median(reads),
        "peak_rss_mb": memory / 1e6,
        "disk_per_wire_byte": disk / sum(map(len, bodies)),
        "startup_s": startup,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", type=Path, help="a virtual environment with MLflow in it")
    parser.add_argument("--profile", choices=RUNS, default="typical")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--batch", type=int, default=512, help="spans a request; with a short batch delay, about 4")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    runs = options.runs or RUNS[options.profile]
    ours = measure(options.profile, runs, options.seed, options.batch)
    result: dict[str, object] = {
        "profile": options.profile,
        "batch": options.batch,
        "bridge": {key: round(value, 2) for key, value in ours.items()},
    }
    if options.mlflow:
        with tempfile.TemporaryDirectory() as data, run_peer.Peer("mlflow", options.mlflow, Path(data)) as peer:
            measured = run_peer.measure(peer, options.profile, runs, options.seed, options.batch)
        theirs = {key: value for key, value in measured.items() if key in ours and isinstance(value, float)}
        result["mlflow"] = {key: round(value, 2) for key, value in theirs.items()}
        result["times_better"] = {
            "ingest": round(ours["spans_per_cpu_s"] / theirs["spans_per_cpu_s"], 1),
            "ingest_with_reads": round(ours["spans_per_cpu_s_with_reads"] / theirs["spans_per_cpu_s"], 1),
            "read": round(theirs["read_trace_median_ms"] / ours["read_trace_median_ms"], 1),
            "disk": round(theirs["disk_per_wire_byte"] / ours["disk_per_wire_byte"], 1),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
