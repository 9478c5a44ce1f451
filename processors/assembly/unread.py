"""Shows what no reader took from a record, where the run's events don't hold it already."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from otel_bridge.processors.assembly import bookkeeping
from otel_bridge.processors.assembly.facts import Fact, Ledger
from otel_bridge.processors.assembly.holdings import Holdings, leaves_of
from otel_bridge.processors.assembly.tree import Node, Tree
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.content_signs import has_words, names_content
from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.model.steps import Detail, Kind, Loss, Step, Topic

_PHRASE_WORDS, _SENTENCE_WORDS = 3, 8
# A record of no more pieces than this is shown whole, if it may be an action.
_MAX_PIECES_SHOWN_WHOLE = 16
_FLATTENED = re.compile(r"\.\d+\.")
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
    lacks = {(node.step.trace_id, node.step.span_id) for node in lacking or ()}
    around_lacks = lacks | {(node.step.trace_id, node.step.parent_id) for node in lacking or ()}
    seen: set[Detail] = set()
    records = []
    for step in steps:
        if not (pieces := unread_pieces(step)):
            continue
        is_stranger = step.kind in (Kind.OTHER, Kind.NOTICE) and not step.operation
        news = _news([piece for piece in pieces if piece not in seen], holdings.has, is_stranger=is_stranger)
        seen.update(pieces)
        if not is_stranger and lacking is None:
            is_gap = _may_be_an_action(step, [(key, value) for key, value in news if not _describes(key)])
        elif not is_stranger:
            is_near = (step.trace_id, step.span_id) in around_lacks or (step.trace_id, step.parent_id) in lacks
            is_gap = _may_be_the_content(step, news, is_near or step.is_inferred)
        elif len(pieces) > _MAX_PIECES_SHOWN_WHOLE:
            is_gap = _may_be_an_action(step, news)
        # A second action may have the very values of the first, so here only what was read makes a repeat.
        elif is_gap := _may_be_an_action(step, _news(pieces, holdings.has_read, is_stranger=True)):
            news = [(piece.name, load(piece.value)) for piece in pieces]
        if news:
            records.append(_tell(tree.node_of(step), news, is_gap, ledger))
            holdings.add([value for _, value in news])
    return records


def unread_pieces(step: Step) -> list[Detail]:
    if not step.details:
        return []
    return [item for item in step.details if isinstance(item, Detail) and item.topic is Topic.UNREAD]


def tell_inner_errors(steps: list[Step], tree: Tree, ledger: Ledger, holdings: Holdings) -> None:
    """A span that is no call and no agent may be the only one to say what went wrong."""
    for step in steps:
        if step.error and not holdings.has(step.error):
            holdings.add(step.error)
            node = tree.node_of(step)
            data = {"name": "span_failed", "status": "error"}
            ledger.add(Fact("lifecycle", data, node.end_ns, node, {otel.CONTENT: step.error}))


def _news(pieces: list[Detail], is_held: Callable[[Json], bool], *, is_stranger: bool) -> list[tuple[str, Json]]:
    """Each piece without what is held or only bookkeeping. Of an unknown record, less is taken for that."""

    def is_news(name: str, leaf: Json) -> bool:
        if bookkeeping.is_entry(name, leaf) or is_held(leaf):
            return False
        if not is_stranger and isinstance(leaf, str) and bookkeeping.is_repr(leaf):
            texts = bookkeeping.texts_in_repr(leaf)
            return any(not bookkeeping.is_entry(key, text) and not is_held(text) for key, text in texts)
        return True

    def pruned(name: str, value: Json) -> Json:
        if isinstance(value, dict):
            kept = (key for key in value if is_stranger or not bookkeeping.is_section(key, value[key]))
            return {key: inner for key in kept if (inner := pruned(key, value[key])) is not _NOTHING} or _NOTHING
        if isinstance(value, list):
            return [inner for item in value if (inner := pruned(name, item)) is not _NOTHING] or _NOTHING
        return value if any(is_news(name, leaf) for leaf in leaves_of(value)) else _NOTHING

    found = ((piece.name, pruned(piece.name, load(piece.value))) for piece in pieces)
    return [(key, value) for key, value in found if value is not _NOTHING]


def _texts(value: Json) -> Iterator[str]:
    return (leaf for leaf in leaves_of(value) if isinstance(leaf, str))


def _may_be_an_action(step: Step, news: list[tuple[str, Json]]) -> bool:
    """An application's own attributes are a few names and numbers, under keys that don't speak of content."""
    texts = [(key, value, text) for key, value in news for text in _texts(value)]
    if any(note.loss is Loss.UNKNOWN_DIALECT for note in step.notes):
        return bool(news)
    if step.kind is Kind.NOTICE and not step.name:
        # A log with no event name is a line for people, unless it holds a structure.
        return any(isinstance(value, dict) and has_words(text, _PHRASE_WORDS) for _, value, text in texts)
    return any(
        isinstance(value, dict) or has_words(text, _SENTENCE_WORDS) or names_content(key)
        for key, value, text in texts
        if not key.endswith("exception.message")
    )


def _may_be_the_content(step: Step, news: list[tuple[str, Json]], is_near_a_lack: bool) -> bool:
    """A dialect knows the record. So what is left matters if that gave up, or it may be messages that are missing."""
    losses = {note.loss for note in step.notes}
    if Loss.UNKNOWN_DIALECT in losses:
        return bool(news)
    if step.kind is Kind.MODEL and any(_FLATTENED.search(key) and names_content(key) for key, _ in news):
        return True
    if not is_near_a_lack or Loss.LEAK in losses:
        return False
    # A mask puts one text in the place of every value.
    uses = Counter(value for _, value in news if isinstance(value, str))
    return any(
        names_content(key) or (step.kind and isinstance(value, str) and has_words(value, _SENTENCE_WORDS))
        for key, value in news
        if any(_texts(value)) and not _describes(key) and not (isinstance(value, str) and uses[value] > 1)
    )


def _describes(key: str) -> bool:
    """These are sent whether or not content is on."""
    return key.endswith(("description", "tools", "parameters", "schema", "instructions", "exception.message"))


def _tell(node: Node, news: list[tuple[str, Json]], is_gap: bool, ledger: Ledger) -> UnreadRecord:
    content: dict[str, Json] = {}
    for key, value in news:
        content[key] = _joined(content[key], value) if key in content else value
    attributes: dict[str, Json] = {otel.CONTENT: content}
    if is_gap:
        attributes |= {otel.DEGRADED: True, otel.CONTENT_CAPTURE: "partial"}
    data = {"name": Topic.UNREAD.value, "status": "degraded" if is_gap else "notice"}
    ledger.add(Fact("lifecycle", data, node.end_ns, node, attributes))
    return UnreadRecord(node, list(content), is_gap)


def _joined(first: Json, second: Json) -> Json:
    """Two pieces of one value, put together again. `first` may be changed."""
    if isinstance(first, list):
        first += second if isinstance(second, list) else [second]
        return first
    if isinstance(first, dict) and isinstance(second, dict):
        for key, value in second.items():
            first[key] = _joined(first[key], value) if key in first else value
        return first
    return [first, second]
