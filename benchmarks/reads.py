"""Times each read route and each command, on runs of the usual length and on runs ten times as long.

python -m benchmarks.reads
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import workload
from benchmarks.served import serving

RUNS, REPEATS = 8, 5
ROUTES = ("/v1/evidence/{run}", "/v1/runs/{run}/report", "/v1/runs/{run}/events", "/v1/runs", "/v1/runs?text=refund")
COMMANDS = ("runs", "show {run}", "show {run} --json", "report {run}", "export", "delete {run}")


def command_ms(*arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run([sys.executable, "-m", "otel_bridge", *arguments], check=True, capture_output=True)
    return 1000 * (used() - before)


def measure(profile, folder):
    """CPU milliseconds for each route and command."""
    run_ids, figures, files = [run.run_id for run in workload.expected(profile, RUNS)], {}, []
    with serving(folder) as bridge:
        for number, batch in enumerate(workload.batches(profile, RUNS)):
            files.append(folder / f"{number}-traces.pb")
            files[-1].write_bytes(body := batch.SerializeToString())
            bridge.post(body)
        for route in ROUTES:
            paths = [route.format(run=run_id) for run_id in run_ids] * REPEATS
            cpu, _ = bridge.cost(lambda paths=paths: [bridge.get(path) for path in paths])
            figures[route] = 1000 * cpu / len(paths)
    for command in COMMANDS:
        figures[command] = command_ms(*command.format(run=run_ids[-1]).split(), "--data-dir", folder / "data")
    return figures | {"convert": command_ms("convert", *files)}


def main():
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        usual, long = measure("typical", Path(one)), measure("long", Path(other))
    print(f"{f'CPU ms, in a store of {RUNS} runs':32}{'6 calls':>10}{'60 calls':>10}")
    for name in usual:
        print(f"{name:32}{usual[name]:10.1f}{long[name]:10.1f}")


if __name__ == "__main__":
    main()
