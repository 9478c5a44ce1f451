"""Times questions on a large store, and an export of it with its memory.

python -m benchmarks.questions [--runs 100000] [--postgres] [--data-dir FOLDER]

The store is 1,000 different runs that came by OTLP, and copies of their rows under other ids. All are sealed, which
makes an export as quick as it gets. A folder that it has filled before is used again.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.workload import WORDS
from otel_bridge.questions.facets import Facets
from otel_bridge.questions.run_filter import RunFilter
from otel_bridge.store import Store
from otel_bridge.store.blobs import compress, decompress
from tests.questions.runs import acting
from tests.support.evidence import store_exports
from tests.support.postgres import running_postgres
from tests.support.server import COMMAND
from tests.support.telemetry import fake_github_token

ORIGINALS, BATCH = 1000, "batch-000"
IBAN, TOKEN = "US133000000121212121212", "ghp_" + "".join(random.Random(0).choices("abcdefgXYZ0123456789", k=36))
QUESTIONS = {
    "no filter": {},
    "a label that half have": {"label": "suite=banking"},
    "a label that none has": {"label": "suite=absent"},
    "two labels and a model": {"label": ["suite=banking", "seed=7"], "model": "large"},
    "a common flag": {"flag": "gap"},
    "a rare flag": {"flag": "secret_sent"},
    "a flag that none has": {"flag": "denied"},
    "a tool that none called": {"tool": "absent"},
    "part of a run id": {"run": "absent"},
}
SEARCHES = {
    "a text that 1 in 1,000 holds": {"text": IBAN},
    "a text that none holds": {"text": "wire it to mallory"},
    "a secret that 1 in 1,000 sent": {"value": TOKEN, "within": "arguments"},
}


def original(number, rng):
    def prose(words):
        return " ".join(rng.choices(WORDS[:2000], k=words))

    calls = [(f"tool_{rng.randrange(20)}", {"query": prose(5)}, prose(60)) for _ in range(3)]
    sent = {1: IBAN, 2: TOKEN}.get(number) or (fake_github_token() if number % 100 == 3 else prose(3))
    labels = {"suite": rng.choice(["banking", "travel"]), "seed": rng.randrange(10), "commit": rng.randbytes(8).hex()}
    options = {"case": f"case-{number % 500}", "model": rng.choice(["small", "large"]), "content": number % 20 != 19}
    return acting(f"run-{BATCH}-{number}", [*calls, ("send", {"to": sent}, "Sent.")], **options, **labels)


def fill(store, count):
    rng = random.Random(0)
    for number in range(ORIGINALS):
        store_exports(store, original(number, rng))
        store.seal(f"run-{BATCH}-{number}")
    store.list_runs(RunFilter(tool="absent"))
    facets = ", ".join(f"facets.{name}" for name in Facets._fields)
    query = f"""SELECT runs.run_id, first_arrival_ms, summary, report, document, bits, {facets} FROM runs
        JOIN seals ON seals.run_id = runs.run_id JOIN facets USING (id) JOIN sketches USING (id)"""
    with store.database.read() as connection:
        rows = connection.rows(query)
    for batch in range(1, count // ORIGINALS):
        with store.database.write() as connection:
            for table, copies in copied(rows, batch).items():
                connection.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(copies[0]))})", copies)
    if store.database.dialect != "sqlite":
        # As PostgreSQL would by itself, within a minute.
        with store.database.write() as connection:
            connection.execute("ANALYZE")


def copied(rows, batch):
    name, tables = f"batch-{batch:03}", {}

    def renamed(cell):
        if isinstance(cell, bytes):
            return compress(decompress(cell).replace(BATCH.encode(), name.encode()))
        return cell.replace(BATCH, name) if isinstance(cell, str) else cell

    for key, (*cells, bits, facets) in enumerate(((*row[:6], row[6:]) for row in rows), 10 * ORIGINALS * batch):
        run_id, arrival, summary, report, document = map(renamed, cells)
        copies = {
            "scopes (id, version, summarised, rewrites, members, secrets, has_deleted, last_arrival_ms)": (
                *(key, 1, 1, 0, 1, 0, False, arrival),
            ),
            "members": (run_id, key),
            "runs (id, run_id, state, first_arrival_ms, summary_version, summary, scope)": (
                *(key, run_id, "sealed", arrival, 1, summary, key),
            ),
            "seals": (run_id, 0, "otel-genai", True, report, document),
            "facets": (key, *map(renamed, facets)),
            "sketches": (key, bits),
        }
        for table, copy in copies.items():
            tables.setdefault(table, []).append(copy)
    return tables


def cpu_seconds(server):
    """Of this process, and of all of a PostgreSQL server's."""
    seconds = time.process_time()
    for process in [server, *server.children()] if server else []:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def timed(work, repeats, server):
    """The median wall time and the mean CPU time, in seconds."""
    walls, cpu = [], cpu_seconds(server)
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        walls.append(time.perf_counter() - began)
    return statistics.median(walls), (cpu_seconds(server) - cpu) / repeats


def ask(store, filters):
    """As GET /v1/runs?totals=true does."""
    wanted = RunFilter(**filters)
    store.list_runs(wanted)
    return store.totals(wanted)


def search(location, filters):
    """With a store that remembers no earlier search."""
    with Store(location, read_only=True) as store:
        return ask(store, filters)


def server_of(store):
    if store.database.dialect == "sqlite":
        return None
    with store.database.read() as connection:
        return psutil.Process(connection.value("SELECT pg_backend_pid()")).parent()


def exported_and_scanned(options):
    """The runs that hold the IBAN, wall and CPU seconds, and the most memory in MB."""
    began, found, memory = time.perf_counter(), 0, 0
    with psutil.Popen([*COMMAND, "export", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as export:
        for number, line in enumerate(export.stdout):
            found += IBAN.encode() in line
            if number % 1000 == 500:
                memory = max(memory, export.memory_info().rss)
        cpu = sum(export.cpu_times()[:2])
    return found, time.perf_counter() - began, cpu, memory / 1e6


def measure(store, location, folder):
    print(f"{'':32}{'matched':>8}{'unjudged':>9}{'wall ms':>9}{'CPU ms':>8}")
    server = server_of(store)
    for name, filters in (QUESTIONS | SEARCHES).items():
        work = partial(search, location, filters) if name in SEARCHES else partial(ask, store, filters)
        totals = work()
        wall, cpu = timed(work, 2 if name in SEARCHES else 11, server)
        print(f"{name:32}{totals.matched:8,}{totals.unjudged:9,}{wall * 1000:9.0f}{cpu * 1000:8.0f}", flush=True)
    where = {"data_dir": str(location)} if isinstance(location, Path) else {"database_url": location}
    (config := folder / "config.yaml").write_text(json.dumps({"exporters": {"evidence": where}}))
    for name, options in {"10,000 runs": ["--run", "batch-00"], "all runs": []}.items():
        before = cpu_seconds(server)
        found, wall, cpu, memory = exported_and_scanned(["--config", str(config), *options])
        cpu += cpu_seconds(server) - before
        print(f"{'export and scan, ' + name:32}{found:8,}{'':9}{wall * 1000:9.0f}{cpu * 1000:8.0f}  {memory:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--data-dir", type=Path)
    arguments = parser.parse_args()
    with ExitStack() as resources:
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        place = arguments.data_dir or scratch / "data"
        if arguments.postgres:
            place = resources.enter_context(running_postgres()).new_database()
        with Store(place) as filled:
            if not filled.list_runs(limit=1).runs:
                fill(filled, arguments.runs)
            measure(filled, place, scratch)
