"""Applies redaction to steps: by rule as they are read, and by the sweep once a secret is known."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, TypeGuard

from msgspec.structs import replace

from otel_bridge.processors.masking.streams import cut_like, may_go_on, without_empty
from otel_bridge.processors.masking.text_fields import CONTENT, NAMES, STEP_ITEMS, STEP_TEXTS, holds_json
from otel_bridge.processors.masking.trails import with_ties
from otel_bridge.processors.model.contract import MAX_LABEL_CHARS, MAX_NAME_CHARS, Event, shorten
from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.steps import Detail, Item, ManualEvent, Step, Text, Topic
from otel_bridge.redaction import Secret, Sweeper
from otel_bridge.redaction.placeholder import PLACEHOLDER

if TYPE_CHECKING:
    from otel_bridge.redaction import Redactor

_COMMON_CHARS = 1 << 20
# What remembering anything weighs, beside its text.
_ENTRY_CHARS = 200
# All other texts of a step are the same few in every run of an agent.
_LABELS = tuple(name for name in STEP_TEXTS if name not in ("error", "response_id"))
_labels_of = attrgetter(*_LABELS)
# What the contract gives a closed set of values, or a type other than text.
_FIXED_IN_EVENTS = ("role", "exit_code")
_LONGEST_IN_EVENTS = {"call_id": MAX_NAME_CHARS, "name": MAX_NAME_CHARS, "status": MAX_LABEL_CHARS}
# Some items, before and after.
_Redacted = tuple[tuple[Item, ...], tuple[Item, ...]]


class _Common:
    """Values that hold no secret, and that runs are likely to share. Once full, it starts again. Thread-safe."""

    def __init__(self) -> None:
        self.values: set[Hashable] = set()
        self._room = _COMMON_CHARS

    def add(self, value: Hashable, chars: int) -> None:
        self._room -= chars + _ENTRY_CHARS
        if self._room >= 0:
            self.values.add(value)
        else:
            self.values, self._room = set(), _COMMON_CHARS


@lru_cache(maxsize=4)
def _common_to(redactor: "Redactor") -> _Common:
    return _Common()


class Masker:
    """Redacts the steps of one trace, each distinct item once, and gathers the secrets that it meets."""

    def __init__(self, redactor: "Redactor") -> None:
        self.learned: set[Secret] = set()
        # Characters held, for the owner to bound.
        self.size = 0
        # Distinct items in which something was masked.
        self.redacted = 0
        self._redactor = redactor
        self._items: dict[Item, Item] = {}
        self._clean_names: set[str | None] = {"", None}
        self._common = _common_to(redactor)
        # The latest input: the next one mostly starts with it.
        self._latest: _Redacted = (), ()
        # So too the instructions and the tools, which mostly stay the same.
        self._system: _Redacted = (), ()
        self._details: _Redacted = (), ()

    def redact(self, step: Step) -> None:
        if step.error:
            step.error = self._redactor.text(step.error, self.learned)
        if step.response_id:
            step.response_id = self._redactor.text(step.response_id, self.learned)
        if step.notes:
            step.notes = tuple(replace(note, detail=self._name(note.detail)) for note in step.notes)
        if (labels := _labels_of(step)) not in self._common.values:
            self._labels(step, labels)
        if step.input:
            step.input = self._history(step.input)
        if step.system:
            if step.system is not self._system[0]:
                self._system = step.system, self._set_up(step.system)
            step.system = self._system[1]
        if step.output:
            step.output = self._all(step.output)
        if step.details:
            if step.details is not self._details[0]:
                self._details = step.details, self._set_up(step.details)
            step.details = self._details[1]

    def _labels(self, step: Step, labels: tuple[str, ...]) -> None:
        for name, label in zip(_LABELS, labels, strict=True):
            if label not in self._clean_names:
                setattr(step, name, self._name(label))
        if _labels_of(step) == labels:
            self._common.add(labels, len("".join(labels)))

    def _set_up(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        """As `_all`, for what other runs are likely to have too: instructions, tools and labels."""
        for item in items:
            if item in self._items:
                continue
            if item in self._common.values:
                self._items[item] = item
                self.size += _weight(item)
            elif self._new(item) is item and not (isinstance(item, Detail) and item.topic is Topic.UNREAD):
                self._common.add(item, _weight(item))
        return self._all(items)

    def _history(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        raw, safe = self._latest
        new = items[len(raw) :]
        goes_on = items[: len(raw)] == raw and not (raw and new and _is_cut(raw[-1], new[0]))
        safe = safe + self._all(new) if goes_on else self._all(items)
        self._latest = items, safe
        return safe

    def _all(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        known = self._items.get
        safe: list[Item] = []
        may_be_cut = False
        for item in items:
            if safe and type(item) is Text and item.role == "assistant":
                may_be_cut = True
            safe.append(known(item) or self._new(item))
        return self._with_streams(items, safe) if may_be_cut else tuple(safe)

    def _with_streams(self, items: tuple[Item, ...], safe: list[Item]) -> tuple[Item, ...]:
        start = 0
        for end in range(1, len(items) + 1):
            if end == len(items) or not _is_cut(items[end - 1], items[end]):
                if end - start > 1:
                    safe[start:end] = self._stream(items[start:end], safe[start:end])
                start = end
        return tuple(safe)

    def _stream(self, raw: tuple[Item, ...], apart: list[Item]) -> list[Item]:
        """Neighbouring texts may be chunks of one. They are masked as one if that finds more."""
        chunks, learned = _texts_of(raw), set[Secret]()
        whole = self._redactor.text("".join(chunks), learned)
        if len(PLACEHOLDER.sub("", whole)) >= len(PLACEHOLDER.sub("", "".join(_texts_of(apart)))):
            return apart
        self.learned |= learned
        return [
            replace(item, text=text) for item, text in zip(apart, without_empty(cut_like(chunks, whole)), strict=True)
        ]

    def _new(self, item: Item) -> Item:
        safe, kind = item, type(item)
        for field in NAMES[kind]:
            if (name := getattr(item, field)) not in self._clean_names and (new := self._name(name)) is not name:
                safe = replace(safe, **{field: new})
        if content := getattr(item, CONTENT[kind]):
            self.size += len(content)
            is_json = kind is not Text and holds_json(item)
            new = self._json(item, content) if is_json else self._redactor.text(content, self.learned)
            if new is not content:
                safe = replace(safe, **{CONTENT[kind]: new})
        if safe is not item:
            self.redacted += 1
        self._items[item] = safe
        self.size += _ENTRY_CHARS
        return safe

    def _name(self, name: str) -> str:
        if (safe := self._redactor.text(name, self.learned)) is name:
            self.size += len(name)
            self._clean_names.add(name)
        return safe

    def _json(self, item: Item, text: str) -> str:
        value = load(text)
        if isinstance(item, Detail) and item.topic in (Topic.UNREAD, Topic.LABEL):
            # A key such as `password` can be all that marks a secret.
            (safe,) = self._redactor.value({item.name: value}, self.learned).values()
        else:
            safe = self._redactor.value(value, self.learned)
        return text if safe is value else dump(safe)


def _weight(item: Item) -> int:
    return len(getattr(item, CONTENT[type(item)]) or "") + _ENTRY_CHARS


def _is_chunk(item: Item) -> TypeGuard[Text]:
    return type(item) is Text and item.role == "assistant" and bool(item.text)


def _is_cut(first: Item, second: Item) -> bool:
    """Whether the two could be chunks of one streamed text."""
    if not (_is_chunk(first) and _is_chunk(second)):
        return False
    # Where an emitter sends each chunk as a message, they are read as alternative replies.
    return first.kind == second.kind and may_go_on(second.text or "")


def _texts_of(items: Iterable[Item]) -> list[str]:
    return [item.text or "" for item in items if isinstance(item, Text)]


def sweep_item(item: Item, sweeper: Sweeper) -> Item:
    """The item without copies of known secrets, in its names and ids too: the same object if it had none."""
    changes = _swept_fields(item, NAMES[type(item)], sweeper)
    if old := getattr(item, name := CONTENT[type(item)]):
        if isinstance(item, ManualEvent):
            new = _within_json(old, lambda data: _swept_data(data, sweeper))
        else:
            new = _within_json(old, sweeper.value) if holds_json(item) else sweeper.text(old)
        if new is not old:
            changes[name] = new
    return replace(item, **changes) if changes else item


def sweep_data(data: dict[str, Json], sweeper: Sweeper) -> dict[str, Json]:
    """The `data` of a finished event, swept and tied."""
    return with_ties(_swept_data(data, sweeper), sweeper)


def with_cut_copies_masked(events: list[Event], sweeper: Sweeper | None) -> list[Event]:
    if not (of_cut_copies := sweeper and sweeper.of_cut_copies):
        return events
    return [event | {"data": _swept_data(event["data"], of_cut_copies)} for event in events]


def _swept_data(data: dict[str, Json], sweeper: Sweeper) -> dict[str, Json]:
    changes = {}
    for key, value in data.items():
        if key not in _FIXED_IN_EVENTS and (swept := sweeper.value(value)) is not value:
            # A placeholder can be longer than what it replaces.
            changes[key] = shorten(swept, _LONGEST_IN_EVENTS[key]) if key in _LONGEST_IN_EVENTS else swept
    return data | changes if changes else data


def sweep_labels(step: Step, sweeper: Sweeper) -> Step:
    """The step with its own texts swept: the same object if nothing changed. Its items are left."""
    changes: dict[str, Json] = _swept_fields(step, STEP_TEXTS, sweeper)
    if (notes := tuple(replace(note, detail=sweeper.text(note.detail)) for note in step.notes)) != step.notes:
        changes["notes"] = notes
    return replace(step, **changes) if changes else step


def sweep_steps(steps: Iterable[Step], sweeper: Sweeper) -> list[Step]:
    swept: dict[Item, Item] = {}

    def each(items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple([swept.get(item) or swept.setdefault(item, sweep_item(item, sweeper)) for item in items])

    return [
        replace(sweep_labels(step, sweeper), **{name: each(getattr(step, name)) for name in STEP_ITEMS})
        for step in steps
    ]


def _swept_fields(holder: Item | Step, names: Iterable[str], sweeper: Sweeper) -> dict[str, str]:
    return {name: new for name in names if (old := getattr(holder, name)) and (new := sweeper.text(old)) is not old}


def _within_json(text: str, change: Callable[[Json], Json]) -> str:
    value = load(text)
    changed = change(value)
    return text if changed is value else dump(changed)
