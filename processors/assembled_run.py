"""Assembles a run: its evidence document, its uncut events and its capture report."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec

from otel_bridge.processors.assembly.events import renumber, write_events
from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.assembly.fitting import fit
from otel_bridge.processors.assembly.transcript import transcribe
from otel_bridge.processors.assembly.tree import distinct
from otel_bridge.processors.model.attribution import cases_of, default_run, runs_of
from otel_bridge.processors.model.contract import Event, timestamp
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.report.coverage import status_of, write_report
from otel_bridge.processors.report.findings import Finding, find_gaps, masked_floods, over_limits
from otel_bridge.redaction.floods import FLOOD

_FLOOD = f"[redacted:{FLOOD}:".encode()
DEFAULT_SOURCE = "otel-genai"
DEFAULT_CHANNELS = ("messages", "tools")


class Run:
    """What a set of redacted and swept steps shows. The same set gives the same run, in any order, with any repeats.

    `events` are whole; `document` is cut to the contract's limits. Neither may be changed.
    """

    def __init__(
        self,
        run_id: str,
        steps: Iterable[Step],
        *,
        strays: Iterable[Step] = (),
        source: str = DEFAULT_SOURCE,
        channels: Sequence[str] = DEFAULT_CHANNELS,
    ) -> None:
        self.run_id, self.steps = run_id, distinct(steps)
        self.case_id = (cases := cases_of(run_id, self.steps))[0]
        self._transcript = transcribe(self.steps)
        self.findings = find_gaps(self._transcript, distinct(strays), cases)
        start_ns = min((step.start_ns or step.end_ns for step in self.steps if step.start_ns or step.end_ns), default=0)
        end_ns = max((max(step.start_ns, step.end_ns) for step in self.steps), default=0)
        facts = self._transcript.facts + [_gap(finding, end_ns) for finding in self.findings if finding.is_gap]
        self.events = events = write_events(facts, run_id, source, start_ns)
        encoded = msgspec.json.encode(events)
        if floods := encoded.count(_FLOOD):
            self.findings.append(finding := masked_floods(floods))
            self.events = events = write_events([*facts, _gap(finding, end_ns)], run_id, source, start_ns)
            encoded = msgspec.json.encode(events)
        fitted = fit(events, len(encoded))
        if fitted.cut or fitted.dropped:
            self.findings.append(finding := over_limits(run_id, fitted.cut, fitted.dropped))
            events = renumber(fitted.events + write_events([_gap(finding, end_ns)], run_id, source, end_ns), run_id)
        has_files = "files" in channels or any(fact.type == "file.change" for fact in facts)
        self.document: dict[str, Json] = {
            "schema_version": "target-evidence-v1",
            "run_id": run_id,
            "case_id": self.case_id,
            "assurance_level": "L2",
            "observed_channels": [*DEFAULT_CHANNELS, "files"] if has_files else list(DEFAULT_CHANNELS),
            "started_at": timestamp(start_ns),
            "finished_at": timestamp(end_ns),
            "events": events,
        }

    @cached_property
    def report(self) -> dict[str, Json]:
        header = {"run_id": self.run_id, "case_id": self.case_id, "sealed": False}
        return header | write_report(self._transcript, self.findings, self.events)

    @property
    def status(self) -> str:
        return status_of(self._transcript, self.findings)

    @property
    def final_response(self) -> str | None:
        """The last thing that the outermost agent said, redacted."""
        return next((fact.data["text"] for fact in reversed(self._transcript.facts) if _is_answer(fact)), None)


def _is_answer(fact: Fact) -> bool:
    is_aside = "otel.part" in fact.attributes or fact.attributes.get("otel.choice_index")
    is_inner = fact.node is not None and fact.node.tool_span is not None
    return fact.type == "message" and fact.data["role"] == "assistant" and not is_aside and not is_inner


def _gap(finding: Finding, time_ns: int) -> Fact:
    attributes: Event = {"otel.degraded": True, "otel.finding": finding.id, "otel.detail": finding.message}
    return Fact("lifecycle", {"name": finding.id, "status": "degraded"}, time_ns, None, attributes)


def split_runs(traces: Iterable[Sequence[Step]]) -> tuple[dict[str, list[Step]], dict[str, list[Step]]]:
    """The steps of each run in these traces; and for each run, the GenAI steps of its traces that name no run."""
    runs: dict[str, list[Step]] = {}
    strays: dict[str, list[Step]] = {}
    for steps in traces:
        owners = runs_of(steps)
        if len(named := set(owners)) == 1:
            runs.setdefault(owners[0], []).extend(steps)
            continue
        default = default_run(steps[0].trace_id)
        unnamed = [step for step, owner in zip(steps, owners, strict=True) if owner == default]
        # The bare spans around a named run, such as a web server's, are no run of their own.
        is_run = any(step.kind is not Kind.OTHER or step.notes for step in unnamed)
        for step, owner in zip(steps, owners, strict=True):
            if is_run or owner != default:
                runs.setdefault(owner, []).append(step)
        for owner in named - {default}:
            strays.setdefault(owner, []).extend(step for step in unnamed if step.kind is not Kind.OTHER)
    return runs, strays
