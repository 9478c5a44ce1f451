"""Joins the records in which a coding agent tells one call, so that the rest of assembly sees a span for each.

Pieces are one call if they share an id, or else if they follow each other in a lane. Either way a call has only one
record of each name, so an id that is used again starts the next call.
"""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from hashlib import blake2b

from msgspec.structs import replace

from otel_bridge.processors.assembly.executions import call_in, result_in
from otel_bridge.processors.assembly.inputs import may_be_cut
from otel_bridge.processors.assembly.tree import Node, distinct
from otel_bridge.processors.model.folding import fold_in, fuller, merged_call, merged_result
from otel_bridge.processors.model.steps import (
    OPERATIONS,
    PROMPT_OPERATION,
    Call,
    CallPiece,
    Detail,
    Item,
    Kind,
    Loss,
    PieceOf,
    Step,
    Topic,
)

# How many of a lane's latest calls a piece may still belong to.
_LOOK_BACK = 8
_NOT_OF_A_MODEL = (PieceOf.PROMPT, PieceOf.TOOL)


class _Pieces:
    """Those of one call."""

    def __init__(self, step: Step, piece: CallPiece) -> None:
        self.steps, self.ties = [step], set(piece.ties)
        self.lane, self.asked_by = piece.lane, piece.asked_by
        self.roles = {piece.of}
        self.names = set() if piece.of is PieceOf.REPLY_TEXT else {step.name}
        self.taken_by: _Pieces | None = None

    @property
    def whole(self) -> "_Pieces":
        return self.taken_by.whole if self.taken_by else self

    @property
    def start_ns(self) -> int:
        return min(step.start_ns for step in self.steps)

    @property
    def end_ns(self) -> int:
        return max(step.end_ns for step in self.steps)

    @property
    def is_over(self) -> bool:
        """Something says how it ended."""
        return self.roles != {PieceOf.REQUEST} or any(step.is_span or step.error is not None for step in self.steps)

    def take(self, other: "_Pieces") -> None:
        self.steps += other.steps
        self.ties |= other.ties
        self.roles |= other.roles
        self.names |= other.names
        self.lane, self.asked_by = self.lane or other.lane, self.asked_by or other.asked_by
        other.taken_by = self

    def goes_on_with(self, later: "_Pieces") -> bool:
        is_next_call = PieceOf.REQUEST in later.roles and self.is_over and self.end_ns < later.start_ns
        return self.names.isdisjoint(later.names) and not is_next_call


def pieced_together(steps: list[Step]) -> list[Step]:
    """`steps` are one run's, distinct and in order, and so is what it returns."""
    if not (pieces := [_Pieces(step, step.piece) for step in steps if step.piece]):
        return steps
    ids = _SpanIds()
    prompts = [_prompt(each.steps[0], ids) for each in pieces if PieceOf.PROMPT in each.roles]
    of_tools = _calls([each for each in pieces if PieceOf.TOOL in each.roles])
    of_models = _without_retries(_calls([each for each in pieces if each.roles.isdisjoint(_NOT_OF_A_MODEL)]))
    models = {each: _model_call(each, ids) for each in of_models}
    tools = {each: _tool_call(each, ids) for each in of_tools}
    _add_calls_to_replies(models, tools)
    calls = {**models, **tools}
    # A span that was folded into another may still be a parent.
    links = [
        Step(step.trace_id, step.span_id, step.parent_id, step.start_ns, step.end_ns)
        for each, call in calls.items()
        for step in each.steps
        if step.is_span and step.span_id != call.span_id
    ]
    return distinct([*(step for step in steps if not step.piece), *prompts, *calls.values(), *links])


def _calls(pieces: list[_Pieces]) -> list[_Pieces]:
    by_tie: dict[int, _Pieces] = {}
    for piece in pieces:
        ties = sorted(piece.ties)
        for known in (by_tie[tie].whole for tie in ties if tie in by_tie):
            if known is not piece.whole and known.names.isdisjoint(piece.whole.names):
                known.take(piece.whole)
        by_tie.update(dict.fromkeys(ties, piece))
    lanes: dict[int, list[_Pieces]] = {}
    for call in sorted((each for each in pieces if each.lane and not each.taken_by), key=lambda each: each.start_ns):
        lane = lanes.setdefault(call.lane, [])
        if earlier := next((each for each in reversed(lane[-_LOOK_BACK:]) if each.goes_on_with(call)), None):
            earlier.take(call)
        else:
            lane.append(call)
    return sorted((each for each in pieces if not each.taken_by), key=lambda each: each.start_ns)


def _without_retries(calls: list[_Pieces]) -> list[_Pieces]:
    """A request that is sent again may be logged again, with nothing to say how the first try ended."""
    answered = {(call.lane, step.input) for call in calls if call.is_over for step in call.steps if step.input}
    return [call for call in calls if call.is_over or (call.lane, call.steps[0].input) not in answered]


class _SpanIds:
    """For calls that have only logs. They depend on no content, since redaction changes that."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def as_span(self, log: Step) -> Step:
        self._uses[seed := f"{log.name} {log.start_ns}"] += 1
        span_id = blake2b(f"{seed} {self._uses[seed]}".encode(), digest_size=8).hexdigest()
        return replace(log, span_id=span_id, parent_id=log.span_id)


def _prompt(log: Step, ids: _SpanIds) -> Step:
    return replace(ids.as_span(log), parent_id="", kind=Kind.AGENT, operation=PROMPT_OPERATION, piece=None)


def _outline(call: _Pieces, kind: Kind, ids: _SpanIds) -> Step:
    """The call's place and names, from its own span if it has one. Its items and notes are left to the caller."""
    steps = call.steps
    if span := max((step for step in steps if step.kind is kind), key=lambda step: step.end_ns, default=None):
        step = replace(span)
    else:
        step = replace(ids.as_span(steps[0]), start_ns=call.start_ns, end_ns=call.end_ns, kind=kind)
    for other in steps:
        for name in ("agent", "model", "response_id", "side_call", "conversation", "input_tokens", "output_tokens"):
            setattr(step, name, getattr(step, name) or getattr(other, name))
    # A span's status is often a set phrase, where a log has the failure's own words.
    step.error = max((other.error for other in steps if other.error is not None), key=len, default=None)
    step.operation, step.details = step.operation or OPERATIONS[kind], _details(steps)
    step.piece = None if call.is_over else CallPiece(PieceOf.REQUEST)
    return step


def _details(steps: list[Step]) -> tuple[Item, ...]:
    """One record may only name the tools that another defines."""
    offers = ([item for item in step.details if _is_definition(item)] for step in steps)
    definitions = max(offers, key=lambda offer: sum(len(item.value) for item in offer if isinstance(item, Detail)))
    others = (item for step in steps for item in step.details if not _is_definition(item))
    return tuple(dict.fromkeys([*definitions, *others]))


def _is_definition(item: Item) -> bool:
    return isinstance(item, Detail) and item.topic is Topic.TOOL_DEFINITION


def _model_call(call: _Pieces, ids: _SpanIds) -> Step:
    step = replace(_outline(call, Kind.MODEL, ids), system=(), input=(), output=(), notes=())
    texts = [each for each in call.steps if each.piece and each.piece.of is PieceOf.REPLY_TEXT]
    accounts = [each for each in call.steps if each.piece and each.piece.of is not PieceOf.REPLY_TEXT]
    if texts:
        output, notes = _chained(each.output for each in texts), tuple(note for each in texts for note in each.notes)
        accounts.append(replace(texts[0], output=output, notes=notes))
    for account in sorted(accounts, key=lambda each: (may_be_cut(each), not each.is_span)):
        if may_be_cut(account) and not _adds_to(step, account):
            step.notes += tuple(note for note in account.notes if note.loss is not Loss.CUT_JSON)
        else:
            fold_in(step, system=account.system, input=account.input, output=account.output)
            step.notes += account.notes
    return step


def _chained(parts: Iterable[tuple[Item, ...]]) -> tuple[Item, ...]:
    return tuple(item for part in parts for item in part)


def _adds_to(step: Step, cut: Step) -> bool:
    """Otherwise it is only the start of what another record has whole."""
    sides = [(step.system, cut.system), (step.input, cut.input), (step.output, cut.output)]
    return not any(its for _, its in sides) or any(fuller(mine, its) != mine for mine, its in sides)


def _tool_call(pieces: _Pieces, ids: _SpanIds) -> Step:
    step = _outline(pieces, Kind.TOOL, ids)
    accounts = sorted(pieces.steps, key=lambda each: each.kind is not Kind.TOOL)
    call = reduce(merged_call, map(call_in, accounts))
    result = reduce(merged_result, map(result_in, accounts))
    step.output = (call, replace(result, id=call.id, name="" if call.id else call.name))
    # Assembly shows those that say something else.
    step.details += tuple(each for each in map(call_in, accounts) if each.arguments not in (None, call.arguments))
    step.notes = tuple(note for each in accounts for note in each.notes)
    return step


def _add_calls_to_replies(models: dict[_Pieces, Step], tools: dict[_Pieces, Step]) -> None:
    """A reply that is known by its text alone gets an outline of each call that it is known to have asked for.

    Tools start while a reply still streams, so by the clock they would come before its text.
    """
    by_tie = {tie: step for each, step in models.items() for tie in each.ties}
    textual = {step.span_id for step in models.values() if not any(isinstance(item, Call) for item in step.output)}
    latest: dict[tuple[str, str], Step] = {}
    for each, step in sorted([*models.items(), *tools.items()], key=lambda found: found[1].start_ns):
        if step.kind is Kind.MODEL:
            if not step.side_call:
                latest[step.trace_id, step.parent_id] = step
            continue
        streaming = latest.get((step.trace_id, step.parent_id)) if step.parent_id and not each.asked_by else None
        asker = streaming if streaming and step.start_ns < streaming.end_ns else by_tie.get(each.asked_by)
        if asker and asker.start_ns <= step.end_ns:
            step.agent = step.agent or asker.agent
            if asker.span_id in textual:
                asker.output += (Call(call_in(step).id, call_in(step).name, None),)


def awaiting_next_turn(models: list[Node], tools: list[Node]) -> list[Step]:
    """A session with no span around it has not ended while its model has yet to hear of its last tool's result."""
    last = max((node for node in tools if node.step.session_run), key=lambda node: node.start_ns, default=None)
    if last is None or last.agent_span or any(node.start_ns > last.start_ns for node in models):
        return []
    return [last.step] if models else []
