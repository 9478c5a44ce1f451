"""Time a peer (Phoenix or MLflow, default SQLite store) until the workload is stored.

Needs Linux, psutil and opentelemetry-proto. Run it in a loopback-only network namespace
(`unshare -n`, then `ip link set lo up`): Phoenix binds its gRPC port on every interface.

    python -m benchmarks.run_peer phoenix PATH_TO_PEER_VENV --profile typical --runs 200
"""

import argparse
import json
import os
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil

from benchmarks import workload

PORT, RETRYABLE, PROTOBUF = 16006, (429, 502, 503, 504), "application/x-protobuf"
COMMANDS = {"phoenix": ["serve"], "mlflow": ["server", "--host", "127.0.0.1", "--port", str(PORT)]}
READ_TRACE = {
    "phoenix": "/v1/projects/default/spans?limit=1000&trace_id={}",
    "mlflow": "/api/3.0/mlflow/traces/get?trace_id=tr-{}",
}
SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_PORT": str(PORT),
    "DO_NOT_TRACK": "1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def call(path: str, body: bytes | None = None, media: str = PROTOBUF) -> tuple[int, bytes]:
    """Return the status and body of one request; the status is 0 if there was no answer."""
    headers = {"Content-Type": media, "x-mlflow-experiment-id": "0"} if body else {}
    with closing(HTTPConnection("127.0.0.1", PORT, timeout=120)) as connection:
        try:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException):
            return 0, b""


def export(body: bytes) -> list[tuple[int, float]]:
    """Post one batch, backing off on retryable statuses. Return each status and its latency."""
    attempts = []
    for attempt in range(6):
        began = time.monotonic()
        status = call("/v1/traces", body)[0]
        attempts.append((status, time.monotonic() - began))
        if status not in RETRYABLE:
            break
        time.sleep(2**attempt)
    return attempts


def wait(done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if done():
            return True
        time.sleep(0.1)
    return False


class Peer:
    """A running peer whose store is `data`. Leaving the `with` block kills it with SIGKILL."""

    def __init__(self, name: str, venv: Path, data: Path, extra: Sequence[str] = ()) -> None:
        if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
            raise SystemExit("Run this in a loopback-only network namespace.")
        self.name, self.data, scripts = name, data, venv.resolve() / "bin"
        env = {**os.environ, **SETTINGS, "PHOENIX_WORKING_DIR": str(data), "PATH": f"{scripts}:{os.environ['PATH']}"}
        with (data / "server.log").open("ab") as log:
            self.process = psutil.Popen(
                [str(scripts / name), *COMMANDS[name], *extra], cwd=data, env=env, stdout=log, stderr=subprocess.STDOUT
            )

    def __enter__(self) -> "Peer":
        began, health = time.monotonic(), "/healthz" if self.name == "phoenix" else "/health"
        wait(lambda: self.process.poll() is not None or call(health)[0] == 200, 180)
        if call(health)[0] != 200:
            self.__exit__()
            raise SystemExit((self.data / "server.log").read_text())
        self.startup = time.monotonic() - began
        return self

    def __exit__(self, *_: object) -> None:
        tree = self.tree()
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(tree, timeout=5)

    def tree(self) -> list[psutil.Process]:
        alive = self.process.poll() is None
        return [self.process, *self.process.children(recursive=True)] if alive else []

    def usage(self) -> tuple[float, int]:
        """Return CPU seconds so far and the current RSS, both summed over the process tree."""
        cpu, rss = 0.0, 0
        for process in self.tree():
            with suppress(psutil.NoSuchProcess):
                cpu, rss = cpu + sum(process.cpu_times()[:4]), rss + process.memory_info().rss
        return cpu, rss

    def idle(self) -> bool:
        before = self.usage()[0]
        time.sleep(3)
        return self.usage()[0] - before < 0.15

    def stored(self) -> int:
        uri = f"file:{self.data / self.name}.db?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=30)) as db:
            return int(db.execute("SELECT count(*) FROM spans").fetchone()[0])

    def disk(self) -> int:
        """Return the size of the database, after folding any write-ahead log into it."""
        with closing(sqlite3.connect(f"{self.data / self.name}.db", timeout=30)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return sum(path.stat().st_size for path in self.data.glob("*.db*"))

    def read(self, trace_id: str) -> tuple[int, float]:
        """Fetch one trace through the peer's API. Return its span count and the latency."""
        began = time.monotonic()
        status, body = call(READ_TRACE[self.name].format(trace_id))
        seconds = time.monotonic() - began
        if status != 200:
            return 0, seconds
        found = json.loads(body)
        return len(found["data"] if self.name == "phoenix" else found["trace"]["spans"]), seconds


def measure(peer: Peer, profile: str, runs: int, seed: int, batch_size: int = 512) -> dict[str, object]:
    bodies = [batch.SerializeToString() for batch in workload.batches(profile, runs, seed, batch_size=batch_size)]
    truth, wire = workload.expected(profile, runs, seed), sum(map(len, bodies))
    spans = sum(run.span_count for run in truth)
    wait(peer.idle, 120)
    warm_up = workload.batches("small", 32, seed + 1, batch_size=8, concurrent=1)
    with ThreadPoolExecutor(4) as pool:  # Keeps each worker's lazy imports out of the figures.
        pool.map(export, [batch.SerializeToString() for batch in warm_up])
    settled = wait(lambda: peer.idle() and peer.stored() == 256, 30)
    base, disk, (cpu, idle_rss), stop = peer.stored(), peer.disk(), peer.usage(), threading.Event()
    samples = [idle_rss]

    def sample() -> None:
        while not stop.wait(0.25):
            samples.append(peer.usage()[1])

    threading.Thread(target=sample, daemon=True).start()
    began = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        attempts = [attempt for result in pool.map(export, bodies) for attempt in result]
    acknowledged = time.monotonic() - began
    wait(lambda: peer.stored() - base >= spans, 150)
    wall, cpu, stored = time.monotonic() - began, peer.usage()[0] - cpu, peer.stored() - base
    stop.set()
    load, checked = os.getloadavg()[0], truth[:: max(1, runs // 16)]
    reads = [peer.read(run.trace_id) for run in checked]
    return {
        "peer": peer.name,
        "profile": profile,
        "spans": spans,
        "stored": stored,
        "spans_per_cpu_s": stored / cpu,
        "spans_per_s": stored / wall,
        "wall_s": wall,
        "wire_mb_per_s": wire / wall / 1e6,
        "load_1m": load,
        "settled_first": settled,
        "last_ack_s": acknowledged,
        "slowest_ack_s": max(seconds for _, seconds in attempts),
        "statuses": Counter(status for status, _ in attempts),
        "processes": len(peer.tree()),
        "idle_rss_mb": idle_rss / 1e6,
        "peak_rss_mb": max(samples) / 1e6,
        "disk_per_wire_byte": (peer.disk() - disk) / wire,
        "startup_s": peer.startup,
        "read_trace_median_ms": 1000 * statistics.median(seconds for _, seconds in reads),
        "reads_complete": [count for count, _ in reads] == [run.span_count for run in checked],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=COMMANDS)
    parser.add_argument("venv", type=Path)
    parser.add_argument("--profile", choices=workload.PROFILES, default="typical")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args, extra = parser.parse_known_args()  # Other arguments go to the peer's command line.
    with tempfile.TemporaryDirectory() as data, Peer(args.peer, args.venv, Path(data), extra) as peer:
        result = measure(peer, args.profile, args.runs, args.seed)
    files = (p for p in args.venv.rglob("*") if p.is_file() and p.suffix != ".pyc")
    result["install_mb"] = sum(p.lstat().st_size for p in files) / 1e6
    print(json.dumps({k: round(v, 2) if isinstance(v, float) else v for k, v in result.items()}))


if __name__ == "__main__":
    main()
