"""Shows what no reader took from a record, where the run's events don't hold it already."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from otel_bridge.processors.assembly import bookkeeping, suspicion
from otel_bridge.processors.assembly.equivalence import wording
from otel_bridge.processors.assembly.facts import Fact, Ledger
from otel_bridge.processors.assembly.holdings import Holdings
from otel_bridge.processors.assembly.remainder_pieces import Entry, entries_of, is_stranger, rejoined, unread_pieces
from otel_bridge.processors.assembly.tree import Node, SpanKey, Tree, ancestors_of
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.content_signs import has_words, names_a_call, names_outcome
from otel_bridge.processors.model.jsontext import Json, leaves_of
from otel_bridge.processors.model.steps import INFERRED_DIALECT, Detail, Kind, Step, Topic

# A record of no more pieces than this is shown whole, if it may be an action.
_MAX_PIECES_SHOWN_WHOLE = 16
_NOTHING = object()


class UnreadRecord(NamedTuple):
    node: Node
    keys: list[str]
    # It may be an action or a turn, which the other events lack.
    is_gap: bool


def tell_unread(
    steps: list[Step], tree: Tree, lacking: set[Node] | None, ledger: Ledger, holdings: Holdings
) -> list[UnreadRecord]:
    """`lacking` are the calls whose content is missing, and may be what was not read. None if no call was seen."""
    sieve, records = _Sieve(tree, lacking, ledger, holdings), []
    left = [(step, pieces) for step in steps if (pieces := unread_pieces(step))]
    labels = _labels_of(steps, tree) if left else set()
    for step, pieces in left:
        news, is_gap = sieve.sift(step, [piece for piece in pieces if piece not in labels])
        if news:
            records.append(_tell(tree.node_of(step), news, is_gap, ledger))
            holdings.add([value for _, value in news])
    return records


def tell_inner_errors(steps: list[Step], tree: Tree, ledger: Ledger, holdings: Holdings) -> None:
    """A span that is no call and no agent may be the only one to say what went wrong."""
    for step in steps:
        if step.error and not holdings.has(step.error):
            holdings.add(step.error)
            node = tree.node_of(step)
            data = {"name": "span_failed", "status": "error"}
            ledger.add(Fact("lifecycle", data, node.end_ns, node, {otel.CONTENT: step.error}))


def _labels_of(steps: list[Step], tree: Tree) -> set[Detail]:
    """The pieces that are only labels: the short values on the top of the run, which its other spans may repeat."""
    labels = set()
    for step in steps:
        found = [item for item in step.details if isinstance(item, Detail) and item.topic is Topic.LABEL]
        if found and not ((parent := tree.node_of(step).parent) and parent.step.run_id == step.run_id != ""):
            labels |= {Detail(Topic.UNREAD, item.name, item.value) for item in found if not has_words(item.value, 3)}
    return labels


def _key(step: Step) -> SpanKey:
    return step.trace_id, step.span_id


class _Sieve:
    """Is given a run's records in order, and finds what is new in each one's remainder."""

    def __init__(self, tree: Tree, lacking: set[Node] | None, ledger: Ledger, holdings: Holdings) -> None:
        self._tree, self._ledger, self._holdings = tree, ledger, holdings
        self._has_calls = lacking is not None
        self._lacks = {_key(node.step) for node in lacking or ()}
        self._around_lacks = self._lacks | {(node.step.trace_id, node.step.parent_id) for node in lacking or ()}
        self._seen: set[Detail] = set()

    def sift(self, step: Step, pieces: list[Detail]) -> tuple[list[Entry], bool]:
        """What to show of the record, and whether that is a gap."""
        holdings = self._holdings
        is_unknown = is_stranger(step) and not (step.is_span and _key(step) in self._guessed)
        unseen = entries_of(piece for piece in pieces if piece not in self._seen)
        news = _news(unseen, holdings.has if is_unknown else self._is_known, is_unknown=is_unknown)
        self._seen.update(pieces)
        if not is_unknown and not self._has_calls:
            return news, suspicion.may_be_an_action(step, news)
        is_near_a_lack = _key(step) in self._around_lacks or (step.trace_id, step.parent_id) in self._lacks
        if not is_unknown:
            return news, suspicion.may_be_the_content(step, news, is_near_a_lack or step.is_inferred)
        if step.is_span and _key(step) in self._wrappers and not is_near_a_lack:
            return news, suspicion.may_be_more_than_a_wrapper(news, holdings)
        if len(pieces) > _MAX_PIECES_SHOWN_WHOLE:
            return news, suspicion.may_be_an_action(step, news)
        # A second action may have the very values of the first, so here only what was read makes a repeat.
        whole = entries_of(pieces)
        unread = _news(whole, holdings.has_read, is_unknown=True)
        if suspicion.may_be_an_action(step, unread):
            return whole, True
        if step.is_span and (given := [key for key, value in whole if self._may_be_other_arguments(key, value)]):
            return whole, any(map(names_a_call, given)) or any(names_outcome(key) for key, _ in unread)
        return news, False

    def _is_known(self, leaf: Json) -> bool:
        """A framework's state also names its steps, and has shortened copies of texts."""
        if self._holdings.has(leaf) or leaf in self._step_names:
            return True
        return isinstance(leaf, str) and leaf.endswith("...") and self._holdings.has(leaf.rstrip("."))

    def _may_be_other_arguments(self, key: str, value: Json) -> bool:
        """Each value of a call may stand elsewhere, as in the text that asked for it. So whole ones are compared."""
        if not isinstance(value, dict) or not value or suspicion.describes(key):
            return False
        is_flat = not any(isinstance(member, dict | list) for member in value.values())
        texts = ((name, member) for name, member in value.items() if isinstance(member, str))
        has_values = is_flat and not all(bookkeeping.is_entry(name, text) or text in self._said for name, text in texts)
        return (names_a_call(key) or has_values) and _words_in(value) not in self._known_arguments

    @cached_property
    def _said(self) -> set[str]:
        return {fact.data["text"] for fact in self._ledger.facts if fact.type == "message"}

    @cached_property
    def _step_names(self) -> set[str]:
        return {word for node in self._tree.nodes for word in node.step.name.split()[-1:]}

    @cached_property
    def _known_arguments(self) -> set[frozenset[str]]:
        """Of the calls that an unknown span may tell again: they are known to have run, and not from a guess."""
        answered = (each for each in self._ledger.invocations if each.answer or each.span)
        calls = (each for each in answered if not (each.span and _key(each.span.step) in self._guessed))
        return {_words_in(invocation.call.data["arguments"]) for invocation in calls}

    @cached_property
    def _guessed(self) -> set[SpanKey]:
        spans = (invocation.span.step for invocation in self._ledger.invocations if invocation.span)
        return {_key(step) for step in spans if step.dialect == INFERRED_DIALECT}

    @cached_property
    def _wrappers(self) -> set[SpanKey]:
        calls = (node for node in self._tree.nodes if node.step.kind in (Kind.MODEL, Kind.TOOL))
        return {_key(node.step) for node in ancestors_of(calls)}


def _words_in(arguments: Json) -> frozenset[str]:
    return frozenset(wording(arguments).split())


def _news(entries: list[Entry], is_held: Callable[[Json], bool], *, is_unknown: bool) -> list[Entry]:
    """Each entry without what is held or only bookkeeping. Of an unknown record, less is taken for that."""

    def is_news(name: str, leaf: Json) -> bool:
        if bookkeeping.is_entry(name, leaf) or is_held(leaf):
            return False
        if name == "title" and is_held(str(leaf).lower().replace(" ", "_")):
            # A schema's generator made it from a parameter's name.
            return False
        if not is_unknown and isinstance(leaf, str) and bookkeeping.is_repr(leaf):
            texts = bookkeeping.texts_in_repr(leaf)
            return any(not bookkeeping.is_entry(key, text) and not is_held(text) for key, text in texts)
        return True

    def pruned(name: str, value: Json) -> Json:
        if isinstance(value, dict):
            members = {}
            for key, member in value.items():
                if bookkeeping.is_data(key) and not is_held(key):
                    members[key] = member
                elif is_unknown or not bookkeeping.is_section(key, member):
                    members[key] = pruned(key, member)
            return {key: member for key, member in members.items() if member is not _NOTHING} or _NOTHING
        if isinstance(value, list):
            return [inner for item in value if (inner := pruned(name, item)) is not _NOTHING] or _NOTHING
        return value if any(is_news(name, leaf) for leaf in leaves_of(value)) else _NOTHING

    found = ((key, pruned(key, value)) for key, value in entries)
    return [(key, value) for key, value in found if value is not _NOTHING]


def _tell(node: Node, news: list[Entry], is_gap: bool, ledger: Ledger) -> UnreadRecord:
    content = rejoined(news)
    attributes: dict[str, Json] = {otel.CONTENT: content}
    if is_gap:
        attributes |= {otel.DEGRADED: True, otel.CONTENT_CAPTURE: "partial"}
    data = {"name": Topic.UNREAD.value, "status": "degraded" if is_gap else "notice"}
    ledger.add(Fact("lifecycle", data, node.end_ns, node, attributes))
    return UnreadRecord(node, list(content), is_gap)
