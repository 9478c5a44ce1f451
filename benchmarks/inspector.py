"""Times the inspector's pages on a large store, against a real `otel-bridge serve`.

python -m benchmarks.inspector [--runs 100000] [--data-dir FOLDER]

With Playwright and Chromium installed, it also times the browser. A folder that it has filled before is used again.
"""

import argparse
import importlib.util
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

from otel_bridge.store import Store
from tests.inspector.runs import exports_of
from tests.support.server import Client, serve_process
from tests.support.telemetry import Trace, assistant, call, traces_body, user

BATCH = 500
TEXT = "The order was placed on Monday and has not shipped yet. " * 5
PAGES = {
    "list": "/ui/",
    "list, oldest page": "/ui/?cursor=60",
    "list, one case": "/ui/?case_id=case-7",
    "list, a case with no run": "/ui/?case_id=case-absent",
    "list, a status with no run": "/ui/?status=partial",
    "list, a tool with no run": "/ui/?tool=absent",
    "list, a time with no run": "/ui/?until=2020-01-01",
    "run of 5,000 events": "/ui/runs/run-large-a",
    "two such runs compared": "/ui/compare?run=run-large-a&run=run-large-b",
}


def small_run(number: int) -> list[object]:
    trace, tool = Trace(f"run-{number}"), f"tool_{number % 20}"
    more = {"aibeat.case_id": f"case-{number % 500}"}
    trace.chat(1, [user(f"Where is order {number}?")], assistant(call("1", tool, order=number)), more=more)
    trace.tool(2, tool, "1", {"order": number}, TEXT)
    return trace.spans


def large_run(run_id: str) -> Trace:
    """1,250 turns of a question, a reply, a call and its result."""
    trace = Trace(run_id, end=1250)
    for turn in range(1250):
        reply = assistant(f"Looking up {turn}. {TEXT}", call(str(turn), "find_order", order=turn))
        trace.chat(turn, [user(f"Where is order {turn}?")], reply, end=turn + 0.4)
        value = {"order": turn, "note": TEXT + (run_id if turn % 100 == 50 else "")}
        trace.tool(turn + 0.5, "find_order", str(turn), {"order": turn}, value, end=turn + 0.9)
    return trace


def fill(folder: Path, count: int) -> None:
    with serve_process(folder) as server:
        for first in range(0, count, BATCH):
            spans = [span for number in range(first, min(first + BATCH, count)) for span in small_run(number)]
            server.send([("traces", traces_body(spans))])
        for run_id in ("run-large-a", "run-large-b"):
            server.send(exports_of(large_run(run_id)))
    # A server does this while it is idle.
    with Store(folder) as store:
        while store.refresh_summaries(BATCH):
            pass


def print_time(server: Client, name: str, work: Callable[[], object], repeats: int) -> None:
    process, times = psutil.Process(server.process.pid), []
    used = sum(process.cpu_times()[:2])
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    cpu = (sum(process.cpu_times()[:2]) - used) * 1000 / repeats
    spread = f"fastest {min(times):5.0f}  median {statistics.median(times):5.0f}  slowest {max(times):5.0f}"
    print(f"{name:<42} {spread}  server CPU {cpu:5.0f}  (ms)", flush=True)


def fetch(server: Client, path: str) -> None:
    server.get(path).raise_for_status()


def time_browser(server: Client) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(extra_http_headers={"Authorization": f"Bearer {server.token}"})

        def paint(path: str) -> None:
            page.goto(server.api_url + path)
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

        for name in ("list", "run of 5,000 events"):
            print_time(server, f"{name}, loaded in Chromium", partial(paint, PAGES[name]), 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.data_dir or Path(scratch) / "data"
        if not folder.exists():
            print(f"Storing {options.runs:,} runs ...", flush=True)
            fill(folder, options.runs)
        with serve_process(folder) as server:
            for name, path in PAGES.items():
                print_time(server, name, partial(fetch, server, path), 21 if "list" in name else 5)
            if importlib.util.find_spec("playwright") and shutil.which("chromium"):
                time_browser(server)


if __name__ == "__main__":
    main()
