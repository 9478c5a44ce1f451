"""Which run each step belongs to.

The first that applies: the run for which the bridge opened the trace; the run named on the span or its nearest
ancestor; the run named by the resource or the export; else `run-<trace id>`.
"""

from collections.abc import Sequence

from otel_bridge.processors.model.ids import UNASSIGNED_CASE, UNTRACED_RUN
from otel_bridge.processors.model.steps import Kind, Step


def default_run(trace_id: str) -> str:
    return f"run-{trace_id}" if trace_id else UNTRACED_RUN


def runs_of(steps: Sequence[Step]) -> list[str]:
    """The run of each step of one trace, whatever their order."""
    if opened := [step.run_id for step in steps if step.kind is Kind.OPENED]:
        return [min(opened)] * len(steps)
    spans: dict[str, Step] = {}
    for step in steps:
        if step.kind <= Kind.AGENT:
            rival = spans.setdefault(step.span_id, step)
            if rival is not step and _claim(step) > _claim(rival):
                spans[step.span_id] = step
    # What has lost its parent or its span still descends from the trace's root.
    roots = [span for span in spans.values() if not span.parent_id]
    of_orphans = roots[0].run_id if len(roots) == 1 else ""
    inherited = _named_by_ancestors(spans, of_orphans)
    default = default_run(steps[0].trace_id)

    def of_log(step: Step) -> str:
        if span := spans.get(step.span_id):
            return inherited.get(step.span_id) or step.export_run_id or span.export_run_id
        return of_orphans or step.export_run_id or (roots[0].export_run_id if len(roots) == 1 else "")

    return [
        step.run_id
        or ((inherited.get(step.span_id) or step.export_run_id) if step.kind <= Kind.AGENT else of_log(step))
        or default
        for step in steps
    ]


def _claim(span: Step) -> tuple[str, str, str]:
    return span.run_id, span.parent_id, span.export_run_id


def _named_by_ancestors(spans: dict[str, Step], of_orphans: str) -> dict[str, str]:
    named = {span_id: span.run_id for span_id, span in spans.items() if span.run_id}
    if not named:
        return named
    for span_id in spans:
        path = []
        while span_id in spans and span_id not in named:
            path.append(span_id)
            named[span_id] = ""  # Ends the walk if parents form a circle.
            span_id = spans[span_id].parent_id
        run_id = named.get(span_id, of_orphans if span_id else "")
        for visited in path:
            named[visited] = run_id
    return named


def cases_of(run_id: str, steps: Sequence[Step]) -> list[str]:
    """The cases that a run's steps name by the first rule that gives any. More than one is a conflict."""
    return sorted(
        {step.case_id for step in steps if step.kind is Kind.OPENED}
        or {step.case_id for step in steps if step.case_id}
        or {step.export_case_id for step in steps if step.export_case_id and step.export_run_id in ("", run_id)}
        or {UNASSIGNED_CASE}
    )
