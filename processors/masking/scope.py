"""Which runs a secret is swept from.

A secret that is read in a trace is swept from every run that the trace names, from those runs' other traces, from the
runs that these name in turn, and so on. That is a connected part of a graph, which no order of arrival can change.
A process that sees one run, or forwards one trace, sweeps the part of the scope that it sees.
"""

from collections.abc import Callable, Iterable, Sequence

from otel_bridge.processors.model.attribution import runs_of
from otel_bridge.processors.model.steps import Step
from otel_bridge.redaction import Secret

Neighbours = Callable[[set[str]], Iterable[str]]


def runs_named(steps: Sequence[Step]) -> set[str]:
    """Every run that these steps of one trace could belong to, whatever else of the trace comes before or after."""
    named = {step.run_id for step in steps} | {step.export_run_id for step in steps}
    named.update(runs_of(steps))
    # An orphan is taken to descend from the trace's root only until a second root comes.
    if any(step.run_id and not step.parent_id for step in steps) and (orphans := _unnamed_orphans(steps)):
        named.update(runs_of(orphans))
    return named - {""}


def _unnamed_orphans(steps: Sequence[Step]) -> list[Step]:
    known = {step.span_id for step in steps if step.is_span}
    unnamed = (step for step in steps if not (step.run_id or step.export_run_id))
    return [step for step in unnamed if (step.parent_id if step.is_span else step.span_id) not in known]


def scope_of(runs: Iterable[str], traces_of: Neighbours, runs_of: Neighbours) -> tuple[set[str], set[str]]:
    """The traces and the runs that share their secrets with `runs`."""
    all_traces: set[str] = set()
    all_runs = set(runs)
    new_runs = set(all_runs)
    while new_runs and (new_traces := set(traces_of(new_runs)) - all_traces):
        all_traces |= new_traces
        new_runs = set(runs_of(new_traces)) - all_runs
        all_runs |= new_runs
    return all_traces, all_runs


class Scopes:
    """The scopes of traces that are held in memory."""

    def __init__(self) -> None:
        self._runs: dict[str, set[str]] = {}
        self._traces: dict[str, set[str]] = {}
        self._learned: dict[str, set[Secret]] = {}
        self._settled: dict[str, frozenset[Secret]] = {}

    def add(self, trace: str, steps: Sequence[Step], learned: Iterable[Secret]) -> None:
        self._settled.clear()
        self._learned.setdefault(trace, set()).update(learned)
        for run_id in runs_named(steps):
            self._runs.setdefault(trace, set()).add(run_id)
            self._traces.setdefault(run_id, set()).add(trace)

    def secrets_of(self, run_id: str) -> frozenset[Secret]:
        if run_id not in self._settled:
            traces, runs = scope_of([run_id], _linked(self._traces), _linked(self._runs))
            secrets = frozenset(secret for trace in traces for secret in self._learned[trace])
            self._settled.update(dict.fromkeys(runs, secrets))
        return self._settled[run_id]


def _linked(links: dict[str, set[str]]) -> Neighbours:
    return lambda keys: (other for key in keys for other in links.get(key, ()))
