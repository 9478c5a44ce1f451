"""Times one worker against several, in spans stored a second, and shows where the CPU time goes.

    python -m benchmarks.workers

It needs as many free cores as workers. On a busy machine, read the last figure: what the CPU times alone would allow.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks import workload
from benchmarks.served import serving


def bodies_of(profile, runs, seed, batch_size):
    return [batch.SerializeToString() for batch in workload.batches(profile, runs, seed, batch_size=batch_size)]


def cpu_seconds(bridge):
    """Of the main process, and then of each of its children."""
    root = psutil.Process(bridge.client.process.pid)
    return [sum(process.cpu_times()[:2]) for process in (root, *root.children())]


def measure(bridge, bodies, senders):
    """The seconds on the clock, and the CPU seconds of each process."""
    before, began = cpu_seconds(bridge), time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        assert set(pool.map(bridge.post, bodies)) == {200}
    wall = time.perf_counter() - began
    return wall, [after - earlier for after, earlier in zip(cpu_seconds(bridge), before, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--senders", type=int, default=1)
    parser.add_argument("--profile", choices=workload.PROFILES, default="typical")
    parser.add_argument("--runs", type=int, default=800)
    parser.add_argument("--batch", type=int, default=512, help="spans a request")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        serving(Path(one)) as alone,
        serving(Path(other), {"service": {"workers": options.workers}}) as spread,
    ):
        results = {1: [], options.workers: []}
        # The first round warms up. The two take turns, so that a change in the machine's speed touches both.
        for seed in range(options.rounds + 1):
            runs = options.runs if seed else options.runs // 4 + 1
            bodies = bodies_of(options.profile, runs, seed, options.batch)
            truth = workload.expected(options.profile, runs, seed)
            for workers, bridge in ((1, alone), (options.workers, spread)):
                results[workers].append(measure(bridge, bodies, options.senders))
                for run in truth[::50]:
                    kinds = [event["type"] for event in bridge.evidence(run.run_id)["events"]]
                    assert kinds.count("tool.result") == run.tool_calls, f"{run.run_id}: wrong calls"
    spans, walls, busiest = sum(run.span_count for run in truth), {}, {}
    for workers, (_, *rounds) in results.items():
        walls[workers] = statistics.median(wall for wall, _ in rounds)
        cpus = [statistics.median(times) for times in zip(*(cpu for _, cpu in rounds), strict=True)]
        busiest[workers] = max(cpus)
        shown = " + ".join(f"{cpu:.2f}" for cpu in cpus if cpu)
        print(f"{workers} worker(s): {spans / walls[workers]:,.0f} spans/s, {walls[workers]:.2f} s, CPU {shown} s")
    by_clock, by_cpu = (figures[1] / figures[options.workers] for figures in (walls, busiest))
    print(f"{by_clock:.2f} times one worker; {by_cpu:.2f} by the CPU time of the busiest process")


if __name__ == "__main__":
    main()
