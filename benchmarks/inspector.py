"""Times the inspector's pages on a large store, against a real `otel-bridge serve`.

python -m benchmarks.inspector [--runs 100000] [--data-dir FOLDER] [--beside OTHER/bin/otel-bridge]

With --beside, another installation gets the same runs, and the two are asked in turn. With Playwright and Chromium
installed, it also times the browser. A folder that it has filled before is used again.
"""

import argparse
import importlib.util
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from tests.inspector.runs import exports_of
from tests.support.server import COMMAND, Client, serve_process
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
    "a small run": "/ui/runs/run-7",
    "two small runs compared": "/ui/compare?run=run-7&run=run-8",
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


def fill(server: Client, count: int) -> None:
    for first in range(0, count, BATCH):
        spans = [span for number in range(first, min(first + BATCH, count)) for span in small_run(number)]
        server.send([("traces", traces_body(spans))])
    for run_id in ("run-large-a", "run-large-b"):
        server.send(exports_of(large_run(run_id)))
    # A server summarises its runs while it is idle. A search of them all makes it do so now.
    server.get("/v1/runs", tool="absent").raise_for_status()


def cpu_seconds(server: Client) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def print_times(servers: dict[str, Client], name: str, work: Callable[[Client], object], repeats: int) -> None:
    times: dict[str, list[float]] = {label: [] for label in servers}
    cpu = dict.fromkeys(servers, 0.0)
    for server in servers.values():
        work(server)
    for _ in range(repeats):
        for label, server in servers.items():
            used, start = cpu_seconds(server), time.perf_counter()
            work(server)
            times[label].append((time.perf_counter() - start) * 1000)
            cpu[label] += (cpu_seconds(server) - used) * 1000 / repeats
    figures = (f"{label}: median {statistics.median(times[label]):6.1f}, CPU {cpu[label]:6.1f}" for label in servers)
    print(f"{name:<42}", *figures, "(ms)", sep="  ", flush=True)


def fetch(path: str, server: Client) -> None:
    server.get(path).raise_for_status()


def time_browser(servers: dict[str, Client]) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tabs = {
            server: browser.new_page(extra_http_headers={"Authorization": f"Bearer {server.token}"})
            for server in servers.values()
        }

        def paint(path: str, server: Client) -> None:
            page = tabs[server]
            page.goto(server.api_url + path)
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

        for name in ("list", "run of 5,000 events"):
            print_times(servers, f"{name}, loaded in Chromium", partial(paint, PAGES[name]), 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()
    commands = {"this": COMMAND} | ({"beside": [options.beside]} if options.beside else {})
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        servers = {}
        for label, command in commands.items():
            folder = (options.data_dir or Path(scratch)) / label
            is_new = not folder.exists()
            servers[label] = server = stack.enter_context(serve_process(folder, command=command))
            server.http.timeout = None
            if is_new:
                print(f"Storing {options.runs:,} runs ...", flush=True)
                fill(server, options.runs)
        for name, path in PAGES.items():
            print_times(servers, name, partial(fetch, path), 7 if "large" in path else 101)
        if importlib.util.find_spec("playwright") and shutil.which("chromium"):
            time_browser(servers)


if __name__ == "__main__":
    main()
