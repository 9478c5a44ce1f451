"""Turns records into steps. Every way in goes through here."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import msgspec

from otel_bridge.processors.model import ids
from otel_bridge.processors.model.attribution import named_run
from otel_bridge.processors.model.jsontext import Json, dump, structure_in
from otel_bridge.processors.model.records import Origin, Record
from otel_bridge.processors.model.steps import WITNESS_SCOPE, Detail, Kind, Loss, Step, Topic, notice
from otel_bridge.processors.reading import remainder
from otel_bridge.processors.reading.coding_agents import CodingAgent, coding_agent_of
from otel_bridge.processors.reading.dialects.exceptions import describe
from otel_bridge.processors.reading.inference import read_by_shape
from otel_bridge.processors.reading.payloads import Histories, text_of
from otel_bridge.processors.reading.plans import ReadingPlan, looks_like_genai, plan_for
from otel_bridge.processors.reading.session_runs import SESSION_ATTRIBUTE, session_of

NOT_OBSERVABLE_ATTRIBUTE = "otel_bridge.not_observable"
# Why a model call that the bridge passed on was not recorded whole.
UNRECORDED_ATTRIBUTE = "otel_bridge.unrecorded"
# What a model call was for, where it is no turn of the conversation.
SIDE_CALL_ATTRIBUTE = "otel_bridge.side_call"

_log = logging.getLogger(__name__)
_OF_ANY_SPAN = frozenset({"gen_ai.conversation.id", "gen_ai.agent.id", "gen_ai.agent.name", "gen_ai.workflow.name"})
_MAX_KEYS_REPORTED = 20
_OUTLINE = (
    *("trace_id", "span_id", "parent_id", "start_ns", "end_ns", "remote_parent"),
    *("run_id", "case_id", "export_run_id", "export_case_id", "session_run"),
)


def _take_ids(attributes: Mapping[str, Json], step: Step, place: str) -> None:
    def take(key: str, as_id: Callable[[str], str]) -> str:
        if (value := attributes.get(key)) is None:
            return ""
        if (name := ids.name_in(value)) is None:
            step.note(Loss.INVALID_ID, f"{key} on the {place}")
            return ""
        if (legal := as_id(name)) != name:
            # The record's own name comes before its export's.
            step.details = (Detail(Topic.LABEL, key, dump(name)), *step.details)
        return legal

    step.run_id = step.run_id or take(ids.RUN_ATTRIBUTE, ids.as_run_id)
    step.case_id = step.case_id or take(ids.CASE_ATTRIBUTE, ids.as_case_id)


class _ExportFacts:
    """What an origin says of all its records."""

    def __init__(self, origin: Origin) -> None:
        self.origin, self.named, self.coding_agent = origin, notice(), coding_agent_of(origin.scope)
        _take_ids(origin.resource, self.named, "resource")
        # A case sent beside another run's id is not this run's.
        if not self.named.run_id or origin.run_header is None or ids.as_run_id(origin.run_header) == self.named.run_id:
            self._take_headers(origin)

    def _take_headers(self, origin: Origin) -> None:
        """Where one of the resource and the headers leaves the case unassigned, the other's case has its own run."""
        named = self.named
        is_unassigned = ids.UNASSIGNED_CASE in (named.case_id, origin.case_header)
        if named.case_id == ids.UNASSIGNED_CASE and ids.name_in(origin.case_header):
            named.case_id = ""
        headers = {ids.RUN_ATTRIBUTE: origin.run_header, ids.CASE_ATTRIBUTE: origin.case_header}
        _take_ids(headers, named, "export's headers")
        if is_unassigned and named.run_id and named.case_id != ids.UNASSIGNED_CASE:
            named.run_id = ids.run_of_case(named.run_id, named.case_id)

    @cached_property
    def of_resource(self) -> tuple[Detail, ...]:
        return remainder.of_resource(self.origin.resource)


_NO_EXPORT = _ExportFacts(Origin())


class _Exports:
    """Remembers the latest origin's facts, which the traces of one export share. Thread-safe."""

    def __init__(self) -> None:
        self._latest = _NO_EXPORT

    def facts_of(self, origin: Origin) -> _ExportFacts:
        if (facts := self._latest).origin is not origin:
            facts = self._latest = _ExportFacts(origin)
        return facts


_facts_of = _Exports().facts_of


def run_named_by(record: Record) -> str:
    """The run that a record names by itself or by its session, or "". It need not be one that gives a step."""
    return named_run(_outline(record, _facts_of(record.origin).named)) or ids.run_of_session(session_of(record))


def _outline(record: Record, export: Step) -> Step:
    """The ids and times, which every span keeps."""
    step = Step(record.trace_id, record.span_id, record.parent_id, record.start_ns, record.end_ns)
    # Keywords cost several times more here, for every span.
    step.export_run_id, step.export_case_id = export.run_id, export.case_id
    step.remote_parent, step.notes, step.details = record.remote_parent, export.notes, export.details
    if ids.RUN_ATTRIBUTE in record.attributes or ids.CASE_ATTRIBUTE in record.attributes:
        _take_ids(record.attributes, step, "span")
    return step


class Draft(msgspec.Struct):
    steps: list[Step]
    # The places of those that hold any text from outside.
    unfinished: list[int]
    has_logs: bool = False

    __repr__ = object.__repr__


class TraceReader:
    """Reads the records of one trace, or of one run in process. It remembers their content, to scan it once.

    Not thread-safe. What it gives doesn't depend on what it remembers.
    """

    def __init__(self, finish: Callable[[Step], None] = lambda step: None) -> None:
        """`finish` changes each step in place, as redaction does. If it raises, the record counts as unreadable."""
        self._histories = Histories()
        self._finish = finish
        self._export = _NO_EXPORT

    @property
    def size(self) -> int:
        """Roughly how many characters it holds."""
        return self._histories.size

    def read(self, records: Iterable[Record]) -> list[Step]:
        """The steps of one export's records. Never raises: a record that can't be read gives a notice."""
        return self.finish(self.draft(records))

    def draft(self, records: Iterable[Record]) -> Draft:
        """The first half of `read`. Its steps are raw."""
        draft = Draft([], [])
        for record in records:
            draft.has_logs |= record.is_log
            if record.origin is not self._export.origin:
                self._export = _facts_of(record.origin)
            try:
                step = _outline(record, self._export.named)
                if (agent := self._export.coding_agent) and not record.refusal:
                    if not self._fill_from_coding_agent(record, step, agent):
                        continue
                    draft.unfinished.append(len(draft.steps))
                elif self._fill(record, step) or step.notes or step.details:
                    if record.is_log and not step.kind:
                        continue
                    draft.unfinished.append(len(draft.steps))
            except Exception as error:
                step = _unreadable(_outline(record, self._export.named), error, is_log=record.is_log)
            draft.steps.append(step)
        return draft

    def finish(self, draft: Draft) -> list[Step]:
        """The second half of `read`."""
        steps = draft.steps
        for place in draft.unfinished:
            try:
                self._finish(step := steps[place])
            except Exception as error:
                steps[place] = _unreadable(step, error, is_log=not step.is_span)
        if draft.has_logs:
            _number_logs(steps)
        return steps

    def _fill(self, record: Record, step: Step) -> bool:
        """Returns False if the record has nothing to add to its outline."""
        if record.refusal:
            step.kind = Kind.NOTICE
            step.note(Loss.REFUSED, record.refusal)
            return True
        attributes = record.attributes
        if record.is_log:
            record.name = record.name or text_of(attributes.get("event.name"))
        plan, notes, details = plan_for(record), step.notes, step.details
        is_top = _is_top(record, step)
        if plan.is_bare and not is_top and record.error is None and not notes:
            return False
        for dialect in plan.dialects:
            dialect.read(record, step, self._histories)
            if step.kind and not step.dialect:
                step.dialect = dialect.NAME
        has_details, is_top = step.details is not details and step.details != details, is_top or bool(step.run_id)
        if is_top or record.events or step.notes or plan.keys_left(step.kind):
            has_details |= _keep_remainder(record, step, plan)
        if plan.is_stranger and not step.kind:
            _note_unknown_dialect(record, step)
        if plan.may_have_own_attributes:
            _read_own_attributes(attributes, step)
        if record.error is not None or (step.kind and "error.type" in attributes):
            step.error = _failure(record) or step.error or ""
        if step.kind or has_details or step.notes is not notes or step.error is not None:
            _describe(record, step, has_details)
        if (is_top and (step.kind or not record.is_log)) or step.kind is Kind.AGENT:
            step.details += self._export.of_resource
        if step.kind and (not step.trace_id or step.emitter == WITNESS_SCOPE):
            step.session_run = ids.run_of_session(session_of(record))
        return True

    def _fill_from_coding_agent(self, record: Record, step: Step, agent: CodingAgent) -> bool:
        """Returns False if the record is only the agent's bookkeeping."""
        if record.is_log:
            # Its own event name may be a place in the source.
            record.name = text_of(record.attributes.get("event.name")) or record.name
        details = step.details
        agent.read(record, step, self._histories)
        if (session := agent.session_of(record)) or agent.KEEPS_BARE_SPANS:
            step.details += remainder.words_left(record, remainder.taken_by((agent,), step.kind))
        has_content = bool(step.kind or step.piece) or step.details != details
        if not has_content and (record.is_log or not agent.KEEPS_BARE_SPANS):
            return False
        step.session_run = ids.run_of_session(session)
        if record.is_log and not step.kind:
            step.kind = Kind.NOTICE
        # Its other spans fail in the normal course of things.
        if step.kind and record.error is not None:
            step.error = _failure(record)
        if step.kind:
            step.dialect = agent.NAME
            step.details += self._export.of_resource + remainder.labels_in({SESSION_ATTRIBUTE: session}, ())
        _describe(record, step, has_content)
        return True


def _unreadable(step: Step, error: Exception, *, is_log: bool) -> Step:
    """Only its ids and times, and a note."""
    _log.warning("could not read span %s: %s", step.span_id, type(error).__name__)
    kept = Step(**{field: getattr(step, field) for field in _OUTLINE}, kind=Kind.NOTICE if is_log else Kind.OTHER)
    kept.note(Loss.REFUSED, "its content could not be read")
    return kept


def _read_own_attributes(attributes: Mapping[str, Json], step: Step) -> None:
    if NOT_OBSERVABLE_ATTRIBUTE in attributes:
        step.note(Loss.NOT_OBSERVABLE, text_of(attributes[NOT_OBSERVABLE_ATTRIBUTE]))
    if step.kind is Kind.MODEL:
        step.side_call = step.side_call or text_of(attributes.get(SIDE_CALL_ATTRIBUTE))
        if UNRECORDED_ATTRIBUTE in attributes:
            step.note(Loss.NOT_RECORDED, text_of(attributes[UNRECORDED_ATTRIBUTE]))


def _keep_remainder(record: Record, step: Step, plan: ReadingPlan) -> bool:
    """Returns whether any content was left."""
    handed_back = [note.detail for note in step.notes if note.loss is Loss.UNKNOWN_DIALECT]
    keys = dict.fromkeys([*plan.keys_left(step.kind), *(key for key in handed_back if key in record.attributes)])
    left = remainder.leftovers(record, keys, remainder.taken_by(plan.readers_of(step.kind), step.kind))
    if not record.is_log and _is_top(record, step):
        step.details += remainder.labels_in(record.attributes, left)
    # A span that names its run may yet lie deep inside it, which only assembly can tell.
    if not record.is_log and (not record.parent_id or record.remote_parent):
        left = [(key, value) for key, value in left if not remainder.is_only_a_label(key, value)]
    # Numbers are measurements, unless they stand beside the texts of a record that no dialect knows.
    if not left or not (texts := [(key, value) for key, value in left if not remainder.is_measure(key, value)]):
        return False
    left = texts if step.kind or step.operation else left
    left = [(key, structure_in(value)) for key, value in left]
    read_by_shape(step, left, is_log=record.is_log)
    step.details += tuple(piece for key, value in left for piece in remainder.pieces_of(key, value))
    return True


def _is_top(record: Record, step: Step) -> bool:
    """It may be the top of its run. A log has no parent, and may be all that a run sends."""
    return not record.parent_id or record.remote_parent or bool(step.run_id)


def _note_unknown_dialect(record: Record, step: Step) -> None:
    """Any span may bear a conversation's id or a label, so those are no sign of a call."""
    labels = {item.name for item in step.details if isinstance(item, Detail) and item.topic is Topic.LABEL}
    keys = sorted(record.attributes.keys() - labels - _OF_ANY_SPAN)
    if looks_like_genai([*keys, record.name if record.is_log else ""]):
        keys = keys[:_MAX_KEYS_REPORTED]
        step.note(Loss.UNKNOWN_DIALECT, ", ".join([record.name, *keys] if record.is_log else keys))


def _describe(record: Record, step: Step, has_details: bool) -> None:
    step.name, step.emitter, step.version = record.name, record.origin.scope, record.origin.version
    # An application's own logs, outside any trace or run, are no run.
    has_a_run = bool(step.trace_id or step.run_id or step.export_run_id)
    if record.is_log and not step.kind and (step.notes or (has_details and has_a_run)):
        step.kind = Kind.NOTICE
    if step.kind and record.dropped_attributes:
        step.note(Loss.DROPPED_ATTRIBUTES, count=record.dropped_attributes)
    if step.kind and record.dropped_events:
        step.note(Loss.DROPPED_EVENTS, count=record.dropped_events)
    if record.mended:
        step.note(Loss.INVALID_TEXT)


def _failure(record: Record) -> str:
    """The exception's own words where there are some, since a status often has none or a whole traceback."""
    exceptions = [event.attributes for event in record.events if event.name == "exception"] or [record.attributes]
    thrown = describe(exceptions[0])
    if exceptions[0].get("exception.message"):
        return thrown
    return record.error or thrown or text_of(record.attributes.get("error.type"))


def _number_logs(steps: list[Step]) -> None:
    """Where logs tie on time, the export's order is all that is known, and equal logs are not resends."""
    positions: dict[tuple[str, int, int], int] = {}
    equals: Counter[bytes] | None = None
    for step in steps:
        if step.kind is Kind.FRAGMENT:
            # A clock finer than a millisecond tells two equal messages apart by itself.
            if (step.start_ns | step.end_ns) == 0 or step.start_ns % 10**6 == step.end_ns % 10**6 == 0:
                equals, content = equals or Counter(), msgspec.msgpack.encode(step)
                step.occurrence = equals[content]
                equals[content] += 1
            moment = (step.span_id, step.start_ns, step.end_ns)
            step.position = positions[moment] = positions.get(moment, -1) + 1
