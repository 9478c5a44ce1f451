"""Sends runs to a bridge from several threads, and remembers which were acknowledged."""

import itertools
import threading
from contextlib import contextmanager

import httpx

from tests.support.evidence import events_of
from tests.support.telemetry import Trace, fake_password, traces_body

CALLS = 6
_MAX_RUNS = 100_000


class Load:
    """Each run takes two exports. The first holds a bare password and the second gives it away, so sweeps never stop.

    As an exporter does, it sends again whatever was not acknowledged.
    """

    def __init__(self):
        self.acknowledged, self._unsent, self._numbers = {}, [], itertools.count()
        self._passwords = {}

    def _next(self):
        try:
            return self._unsent.pop()
        except IndexError:
            trace, run_id, half = Trace(root=False), f"run-{next(self._numbers)}", CALLS // 2
            password = self._passwords[run_id] = fake_password()
            outputs = ["output " * 200 + password] * (CALLS - 1) + [f"postgres://app:{password}@db.example"]
            spans = [("test", trace.tool(n + 1, "step", f"c{n}", {"n": n}, outputs[n])) for n in range(CALLS)]
            self._unsent.append((run_id, range(half, CALLS), traces_body(spans[half:])))
            return run_id, range(half), traces_body(spans[:half])

    def _send(self, bridge, stop):
        while not stop.is_set() and len(self.acknowledged) < _MAX_RUNS:
            run_id, calls, body = export = self._next()
            try:
                bridge.export("traces", body, run_id=run_id).raise_for_status()
            except httpx.HTTPError:
                self._unsent.append(export)
                return
            self.acknowledged.setdefault(run_id, set()).update(calls)

    @contextmanager
    def on(self, bridge):
        stop = threading.Event()
        threads = [threading.Thread(target=self._send, args=(bridge, stop)) for _ in range(4)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def faults(self, bridge):
        """How many acknowledged spans are lost, how many spans are doubled, and how many known passwords are shown."""
        lost = doubled = leaked = 0
        for run_id, calls in self.acknowledged.items():
            reply = bridge.get(f"/v1/evidence/{run_id}")
            found = (
                [data["arguments"]["n"] for data in events_of(reply.json(), "tool.call")] if reply.is_success else []
            )
            lost, doubled = lost + len(calls - set(found)), doubled + len(found) - len(set(found))
            leaked += CALLS - 1 in calls and self._passwords[run_id] in reply.text
        return lost, doubled, leaked

    def leaks(self, content):
        """How many passwords that an acknowledged export gave away stand in these bytes."""
        known = [self._passwords[run_id] for run_id, calls in self.acknowledged.items() if CALLS - 1 in calls]
        return sum(password.encode() in content for password in known)
