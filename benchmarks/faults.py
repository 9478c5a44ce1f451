"""Kills the bridge and its database under load, fills the disk, and sends hostile input.

Needs Linux, and PostgreSQL's programs.

python -m benchmarks.faults kill restart hostile
unshare -m python -m benchmarks.faults disk
"""

import argparse
import gzip
import json
import random
import resource
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.served import serving
from otel_bridge.store import Store
from tests.support.disk import rows_and_files
from tests.support.load import Load
from tests.support.postgres import running_postgres
from tests.support.server import wait_for
from tests.support.telemetry import Trace, assistant, call, fake_github_token, fake_password, traces_body, user

MEMORY_CAP = 1 << 30
LARGE = 16 << 20


def kill(rounds):
    with running_postgres() as postgres:
        for name, url in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            load, config, in_mid_sweep = Load(), {"exporters": {"evidence": {"database_url": url}}}, 0
            with tempfile.TemporaryDirectory() as folder:
                location = url or Path(folder, "data")
                for _ in range(rounds):
                    with serving(Path(folder), config) as bridge, load.on(bridge.client):
                        time.sleep(random.uniform(0.1, 0.6))
                        bridge.client.process.kill()
                    in_mid_sweep += has_sweeps(location)
                with serving(Path(folder), config) as bridge:
                    outcome = faults_of(load, bridge)
                print(f"{name}: {rounds} kills, {in_mid_sweep} in mid-sweep: {outcome}, {left_on_disk(load, location)}")


def restart(rounds):
    """Crashes PostgreSQL under a bridge that stays up."""
    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        load, url = Load(), postgres.new_database()
        with serving(Path(folder), {"exporters": {"evidence": {"database_url": url}}}) as bridge:
            for _ in range(rounds):
                with load.on(bridge.client):
                    time.sleep(random.uniform(0.1, 0.6))
                    postgres.stop()
                postgres.start()
            outcome = faults_of(load, bridge)
        print(f"PostgreSQL: {rounds} crashes of the database: {outcome}, {left_on_disk(load, url)}")


def has_sweeps(location):
    with Store(location, read_only=True) as store, store.database.read() as connection:
        return bool(connection.value("SELECT count(*) FROM sweeps"))


def faults_of(load, bridge):
    spans, (lost, doubled, shown) = sum(map(len, load.acknowledged.values())), load.faults(bridge.client)
    return f"{spans:,} spans acknowledged, {lost} lost, {doubled} doubled, {shown} passwords shown"


def left_on_disk(load, location):
    with Store(location, read_only=True) as store:
        return f"{load.leaks(rows_and_files(store, location))} left in the store"


def disk(_):
    """Mounts a small file system, so run it in a mount namespace of its own."""
    with small_disk(8) as folder:
        fill("SQLite", folder, folder, None)
    with small_disk(160) as folder, running_postgres(folder) as postgres, tempfile.TemporaryDirectory() as own:
        fill("PostgreSQL", folder, Path(own), postgres)


@contextmanager
def small_disk(mib):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mib}m", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", folder], check=True)


def fill(name, disk, folder, postgres):
    load, url = Load(), postgres and postgres.new_database()
    with serving(folder, {"exporters": {"evidence": {"database_url": url}}}) as bridge:
        (ballast := disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - (1 << 20)))
        with load.on(bridge.client):
            wait_for(lambda: 'reason="unavailable"' in bridge.client.get("/metrics").text, 120)
        print(f"{name}, full: 503, {bridge.get('/v1/refusals')['refusals'][0]['message']}: {faults_of(load, bridge)}")
        ballast.unlink()
        before = len(load.acknowledged)
        with load.on(bridge.client):
            wait_for(lambda: len(load.acknowledged) > before + 20)
        outcome = faults_of(load, bridge)
    print(f"{name}, freed: {outcome}, {left_on_disk(load, url or folder / 'data')}")


def in_result(text):
    trace = Trace("run-hostile")
    trace.tool(1, "read", "c1", {}, text)
    return traces_body(trace.spans), {}


def in_arguments(text):
    trace = Trace("run-hostile")
    trace.chat(1, [user("q")], json.dumps([assistant(call("c1", "pay", x="HERE"))]).replace('"HERE"', text))
    return traces_body(trace.spans), {}


def many_spans():
    trace = Trace("run-hostile")
    for number in range(20_000):
        trace.chat(1, [user("same")], assistant(call("c", "pay", n=number)))
        trace.tool(1, "pay", None, {"n": -number}, "ok")
    return traces_body(trace.spans), {}


HOSTILE = {
    "gzip bomb (1 GiB)": lambda: (gzip.compress(bytes(1 << 24)) * 64, {"Content-Encoding": "gzip"}),
    "OTLP/JSON 10,000 deep": lambda: (
        b'{"resourceSpans":[{"x":' + b"[" * 10_000 + b"]" * 10_000 + b"}]}",
        {"Content-Type": "application/json"},
    ),
    "arguments 10,000 deep": lambda: in_arguments("[" * 10_000 + "]" * 10_000),
    "16 MiB of near misses": lambda: in_result(
        ("password: " + "-----BEGIN PRIVATE KEY----- ghp_ Bearer a://b:") * (LARGE // 56)
    ),
    "16 MiB of one letter": lambda: in_result("token=" + "a" * LARGE),
    "16 MiB of quotes and escapes": lambda: in_result('{"key\\":"\\\\u0041' * (LARGE // 16)),
    "20,000 distinct secrets": lambda: in_result(
        "\n".join(f"password={fake_password()} {fake_github_token()}" for _ in range(10_000))
    ),
    "4 million empty spans": lambda: (b"\n\x85\x80\x80\x04\x12\x80\x80\x80\x04" + b"\x12\x00" * (1 << 22), {}),
    "40,000 overlapping spans": many_spans,
}


def hostile(_):
    print(f"With the heap capped at {MEMORY_CAP >> 20} MiB")
    print("input, status, seconds to answer, seconds to read, slowest answer to another client")
    for name, make in HOSTILE.items():
        body, headers = make()
        with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as bridge:
            resource.prlimit(bridge.client.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            done, waits = threading.Event(), []

            def other_client(bridge=bridge, done=done, waits=waits):
                while not done.wait(0.05) or not waits:
                    status = []
                    waits.append(bridge.cost(lambda: status.append(bridge.post(traces_body(Trace().spans))))[1])  # noqa: B023
                    assert status == [200]

            (thread := threading.Thread(target=other_client)).start()
            began = time.perf_counter()
            status = bridge.post(body, headers=headers)
            answered = time.perf_counter()
            read = bridge.client.get("/v1/evidence/run-hostile").status_code
            assert read in (200, 404)
            finished = time.perf_counter()
            done.set()
            thread.join()
        print(f"{name:<30} {status} {answered - began:6.2f} {finished - answered:6.2f} {max(waits):6.2f}")


if __name__ == "__main__":
    trials = {"kill": kill, "restart": restart, "disk": disk, "hostile": hostile}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    for trial in options.trials:
        trials[trial](options.rounds)
