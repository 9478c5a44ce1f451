"""The last pass, which makes a wrong guess harmless: each item of each account is in the events, or is added here.

It looks at the steps as they were read, before any was folded into another.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from otel_bridge.processors.assembly.equivalence import arguments_differ, said_in, signature, value_of
from otel_bridge.processors.assembly.facts import Fact, Ledger
from otel_bridge.processors.assembly.holdings import Holdings
from otel_bridge.processors.assembly.inputs import may_be_cut
from otel_bridge.processors.assembly.matching import MAX_CANDIDATES
from otel_bridge.processors.assembly.tree import Node, Tree
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import Json, dump, leaves_of, load
from otel_bridge.processors.model.steps import INFERRED_DIALECT, Call, Item, Kind, Result, Step, Text, is_captured

OTHER_VERSION = "other_version"


class DifferingAccount(NamedTuple):
    step: Step
    # It has a call that no `tool.call` event stands for.
    has_further_call: bool


def tell_other_versions(steps: list[Step], tree: Tree, ledger: Ledger, holdings: Holdings) -> list[DifferingAccount]:
    """Returns the accounts that had something which the leading ones lack."""
    calls, differing = _KnownCalls(ledger), []
    for step, items in _unseen_items(steps, ledger):
        further = calls.further_in(step, items)
        other = further | _other_reply(step, items, holdings)
        news = [item for item in items if item in other or not _is_held(item, step, calls, holdings)]
        if not news:
            continue
        node = tree.node_of(step)
        versions = [_as_json(item) for item in news if not _tell_as_prompt(item, node, ledger)]
        holdings.add([_as_json(item) for item in news])
        if versions:
            differing.append(DifferingAccount(step, bool(further)))
            ledger.add(Fact("lifecycle", {"name": OTHER_VERSION}, node.end_ns, node, {otel.CONTENT: versions}))
    return differing


def _unseen_items(steps: list[Step], ledger: Ledger) -> Iterator[tuple[Step, list[Item]]]:
    """Each step's texts, calls and results that no earlier step has, and that did not become events as they are."""
    seen = set(ledger.told)
    for step in steps:
        # What was read by its shape is in the remainder too.
        if step.dialect == INFERRED_DIALECT:
            continue
        for items in (step.system, step.input, step.output, step.details):
            if not seen.issuperset(items):
                unseen = [item for item in dict.fromkeys(items) if item not in seen]
                seen.update(unseen)
                yield step, [item for item in unseen if isinstance(item, Text | Call | Result) and is_captured(item)]


class _KnownCalls:
    """A call's values may each stand elsewhere by chance, so it is compared with whole calls."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._index: dict[Hashable, list[Call]] | None = None

    def further_in(self, step: Step, unseen: list[Item]) -> set[Item]:
        """The calls of an unknown id, where the step's output has more calls of that tool than the whole run."""
        unknown = [item for item in unseen if isinstance(item, Call) and item.name and item.id not in self._ids]
        if not unknown or step.kind is Kind.TOOL or may_be_cut(step):
            return set()
        asked = Counter(item.name for item in step.output if isinstance(item, Call) and not item.choice)
        return {call for call in unknown if asked[call.name] > self._uses[call.name]}

    @cached_property
    def _ids(self) -> set[str]:
        return {item.id for item in self._ledger.told if isinstance(item, Call) and item.id}

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(invocation.call.data["name"] for invocation in self._ledger.invocations)

    def has(self, call: Call) -> bool:
        if self._index is None:
            self._index = {}
            for known in sorted((item for item in self._ledger.told if isinstance(item, Call)), key=_order):
                self._add(self._index, known)
        if signature(call) in self._index or (call.arguments == "{}" and call.name in self._index):
            return True
        alike = self._index.get(("id", call.id)) or self._index.get(call.name, [])
        if any(other.arguments and not arguments_differ(call, other) for other in alike[:MAX_CANDIDATES]):
            return True
        self._add(self._index, call)
        return False

    @staticmethod
    def _add(index: dict[Hashable, list[Call]], call: Call) -> None:
        for key in (signature(call), call.name, *([("id", call.id)] if call.id else [])):
            index.setdefault(key, []).append(call)


def _order(call: Call) -> tuple[str, str, str]:
    return call.id, call.name, call.arguments or ""


def _other_reply(step: Step, unseen: list[Item], holdings: Holdings) -> set[Item]:
    """The texts of a model's reply, where the events have no such reply."""
    if step.kind is not Kind.MODEL or may_be_cut(step):
        return set()
    texts = [item for item in set(step.output).intersection(unseen) if isinstance(item, Text) and not item.kind]
    if not texts or holdings.has_reply(said_in(step.output)):
        return set()
    return {text for text in texts if text.text and not holdings.has_reply(text.text)}


def _is_held(item: Item, step: Step, calls: _KnownCalls, holdings: Holdings) -> bool:
    if isinstance(item, Call) and not may_be_cut(step):
        return calls.has(item)
    if isinstance(item, Text):
        return holdings.has(item.text)
    value = value_of(item) if isinstance(item, Result) else _as_json(item)["arguments"]
    if isinstance(item, Result) and isinstance(value, dict) and len(value) > 1 and not may_be_cut(step):
        # Its values may all be known, and stand under other keys.
        return holdings.has_read(dump(value))
    # One account may join with line breaks the blocks that another lists.
    return all(holdings.has(leaf) or all(map(holdings.has, str(leaf).splitlines())) for leaf in leaves_of(value))


def _tell_as_prompt(item: Item, node: Node, ledger: Ledger) -> bool:
    """What an agent or a workflow was asked is a message, even if no model was shown it."""
    if node.step.kind is not Kind.AGENT or not isinstance(item, Text) or item.role not in ("system", "user"):
        return False
    attributes: dict[str, Json] = {otel.PART: item.kind} if item.kind else {}
    ledger.add(Fact("message", {"role": item.role, "text": item.text}, node.start_ns, node, attributes))
    return True


def _as_json(item: Item) -> dict[str, Json]:
    if isinstance(item, Text):
        return {"role": item.role, "text": item.text}
    if isinstance(item, Call):
        return {"call_id": item.id, "name": item.name, "arguments": load(item.arguments or "{}")}
    assert isinstance(item, Result)
    return {"call_id": item.id, "result": value_of(item)}
