"""Which run each step belongs to.

The first that applies: the run for which the bridge opened the trace, or a span above it in a caller's trace; the run
named on the span or its nearest ancestor; the run named by the resource or the export; else `run-<trace id>`,
or `run-<session id>` where a session stands in for the trace.
"""

from collections.abc import Mapping, Sequence

from otel_bridge.processors.model.ids import UNASSIGNED_CASE, UNTRACED_RUN, run_of_case
from otel_bridge.processors.model.steps import Kind, Step

# In place of a run: the line of the step's ancestors breaks off, so it is not known where it hangs.
_ORPHAN = "?"
# Also ends the walk where sessions name each other as parents.
_MAX_SESSION_DEPTH = 8


def default_run(trace_id: str) -> str:
    return f"run-{trace_id}" if trace_id else UNTRACED_RUN


def named_run(step: Step) -> str:
    """The run that a step names by itself, or ""."""
    return step.run_id or _exported_run(step, step.case_id)


def runs_of(steps: Sequence[Step]) -> list[str]:
    """The run of each step of one trace, whatever their order."""
    if not any(step.run_id or step.export_run_id or step.session_run for step in steps):
        return [default_run(steps[0].trace_id)] * len(steps)
    if _is_below_its_root(steps):
        return [steps[-1].run_id] * len(steps)
    openings = _openings(steps)
    if len(openings) == 1 and not openings[0].parent_id:
        return [openings[0].run_id] * len(steps)
    spans, defaults = _spans_by_id(steps), _default_runs(steps)
    named = _named_runs(steps, spans)
    if not openings:
        return [run_id or default for run_id, default in zip(named, defaults, strict=True)]
    # A run's agent may have started the others, in the trace that the bridge made for it.
    outermost = min((opening.run_id for opening in openings if not opening.parent_id), default="")

    def owner(step: Step, opener: str, name: str, default: str) -> str:
        if opener not in ("", _ORPHAN):
            return opener
        # An agent that hangs never sends its root. Where it is alone in the trace, what it did is still its own.
        is_alone = opener == _ORPHAN and len(openings) == 1 and _came_after(step, openings[0])
        return outermost or name or (openings[0].run_id if is_alone else default)

    return list(map(owner, steps, _openers(steps, spans, openings), named, defaults))


def strays_of(steps: Sequence[Step], owners: Sequence[str]) -> dict[str, list[Step]]:
    """For each run of one trace, the GenAI steps that name no run and may be its. `owners` is what `runs_of` gave."""
    default = default_run(steps[0].trace_id)
    unnamed = [step for step, owner in zip(steps, owners, strict=True) if owner == default and step.kind]
    strays = dict.fromkeys(set(owners) - {default}, unnamed)
    if not (unnamed and (openings := _openings(steps))):
        return strays
    # The caller's own spans are no run's. Orphans are best explained by the runs whose root is still to come.
    openers = _openers(unnamed, _spans_by_id(steps), openings)
    orphans = [step for step, opener in zip(unnamed, openers, strict=True) if opener == _ORPHAN]
    parents = {step.parent_id for step in steps if step.is_span}
    rootless = {opening.run_id for opening in openings if opening.span_id not in parents}
    for opening in openings:
        is_suspect = opening.run_id in rootless or not rootless
        strays[opening.run_id] = [step for step in orphans if is_suspect and _came_after(step, opening)]
    return strays


def cases_of(run_id: str, steps: Sequence[Step]) -> list[str]:
    """The cases that a run's steps name by the first rule that gives any. More than one is a conflict."""
    return sorted(
        {step.case_id for step in steps if step.kind is Kind.OPENED and step.case_id}
        or {step.case_id for step in steps if step.case_id}
        or {step.export_case_id for step in steps if step.export_case_id and step.export_run_id in ("", run_id)}
        or {UNASSIGNED_CASE}
    )


def _default_runs(steps: Sequence[Step]) -> list[str]:
    """A sub-agent's session is part of the one that started it. A record with none has its emitter's first."""
    default = default_run(steps[0].trace_id)
    if not (of_sessions := [step for step in steps if step.session_run]):
        return [default] * len(steps)
    parents = dict(sorted((step.session_run, step.parent_session_run) for step in of_sessions))
    outermost = {run_id: _outermost(run_id, parents) for run_id in parents}
    of_sessions.sort(key=lambda step: (step.start_ns, step.session_run), reverse=True)
    first = {step.emitter: step.session_run for step in of_sessions if step.emitter}
    return [outermost.get(step.session_run or first.get(step.emitter, ""), default) for step in steps]


def _outermost(run_id: str, parents: Mapping[str, str]) -> str:
    for _ in range(_MAX_SESSION_DEPTH):
        run_id = parents.get(run_id) or run_id
    return run_id


def _is_below_its_root(steps: Sequence[Step]) -> bool:
    """A quick look for the commonest case: spans in the order that they ended, and only the last names a run."""
    *others, root = steps
    if not root.run_id or root.parent_id or not root.is_span:
        return False
    above = {root.span_id}
    for step in reversed(others):
        if step.run_id or step.parent_id not in above or step.span_id in above or not step.is_span:
            return False
        above.add(step.span_id)
    return True


def _openings(steps: Sequence[Step]) -> list[Step]:
    """One that names its run only as an export does makes no claim on the spans below it."""
    return list({step.run_id: step for step in steps if step.kind is Kind.OPENED and step.run_id}.values())


def _came_after(step: Step, opening: Step) -> bool:
    return (step.start_ns or step.end_ns) >= opening.start_ns


def _spans_by_id(steps: Sequence[Step]) -> dict[str, Step]:
    spans: dict[str, Step] = {}
    for step in steps:
        if step.is_span:
            rival = spans.setdefault(step.span_id, step)
            if rival is not step and _claim(step) > _claim(rival):
                spans[step.span_id] = step
    return spans


def _claim(span: Step) -> tuple[str, str, str, str]:
    return span.run_id, span.parent_id, span.export_run_id, span.case_id


def _openers(steps: Sequence[Step], spans: Mapping[str, Step], openings: Sequence[Step]) -> list[str]:
    """For each step: the run whose opened span is its nearest such ancestor; "" if it has none; or _ORPHAN."""
    marks = {opening.span_id: opening.run_id for opening in openings}
    # The caller's span and those above it are known to be no run's, also before they arrive.
    met: set[str] = set()
    for opening in openings:
        above = opening.parent_id
        while above in spans and above not in met:
            met.add(above)
            above = spans[above].parent_id
        if above not in spans:
            marks.setdefault(above, "")
    inherited = _inherited(spans, marks, _ORPHAN)
    return [inherited.get(step.span_id, _ORPHAN) for step in steps]


def _named_runs(steps: Sequence[Step], spans: Mapping[str, Step]) -> list[str]:
    """The run that the telemetry itself names for each step, or ""."""
    # What has lost its parent or its span still descends from the trace's root.
    roots = [span for span in spans.values() if not span.parent_id]
    root = roots[0] if len(roots) == 1 else None
    root_run, root_case = (root.run_id, root.case_id) if root else ("", "")
    runs = _inherited(spans, {key: span.run_id for key, span in spans.items() if span.run_id}, root_run)
    named_cases = {key: span.case_id for key, span in spans.items() if span.case_id}
    is_split = any(spans[key].export_case_id == UNASSIGNED_CASE for key in named_cases)
    cases = _inherited(spans, named_cases, root_case) if is_split else {}

    def of_log(log: Step) -> str:
        span = spans.get(log.span_id)
        run_id, case_id = (runs.get(log.span_id), cases.get(log.span_id, "")) if span else (root_run, root_case)
        return run_id or _exported_run(log if log.export_run_id else span or root or log, log.case_id or case_id)

    def of_span(span: Step) -> str:
        return _exported_run(span, cases[span.span_id]) if cases else span.export_run_id

    return [
        step.run_id or ((runs.get(step.span_id) or of_span(step)) if step.is_span else of_log(step)) for step in steps
    ]


def _exported_run(step: Step, case_id: str) -> str:
    """An export that leaves its run's case unassigned, as under `otel-bridge run`, has a run for each case named."""
    if case_id not in ("", UNASSIGNED_CASE) and step.export_run_id and step.export_case_id == UNASSIGNED_CASE:
        return run_of_case(step.export_run_id, case_id)
    return step.export_run_id


def _inherited(spans: Mapping[str, Step], marks: dict[str, str], of_orphans: str) -> dict[str, str]:
    """Adds to `marks`, for each span, the mark of its nearest marked ancestor, or ""."""
    if not marks:
        return marks
    for span_id in spans:
        path = []
        while span_id in spans and span_id not in marks:
            path.append(span_id)
            marks[span_id] = ""  # Ends the walk if parents form a circle.
            span_id = spans[span_id].parent_id
        mark = marks.get(span_id, of_orphans if span_id else "")
        for visited in path:
            marks[visited] = mark
    return marks
