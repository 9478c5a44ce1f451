"""Applies redaction to steps: by rule as they are read, and by the sweep once a secret is known."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.steps import Call, Detail, Item, ManualEvent, Result, Step, Text, Topic
from otel_bridge.redaction import Redactor, Secret, Sweeper

_LONGEST_REMEMBERED = 512
_NAMES_IN_EVENTS = ("call_id", "name", "role", "status")


class Masker:
    """Redacts the steps of one trace, each distinct item once, and gathers the secrets that it meets."""

    def __init__(self, redactor: Redactor) -> None:
        self.learned: set[Secret] = set()
        # Characters held, for the owner to bound.
        self.size = 0
        # Distinct items in which something was masked.
        self.redacted = 0
        self._redactor = redactor
        self._items: dict[Item, Item] = {}
        self._names: dict[str, str] = {"": ""}
        # The latest input, before and after: the next one mostly starts with it.
        self._latest: tuple[tuple[Item, ...], tuple[Item, ...]] = (), ()

    def redact(self, step: Step) -> None:
        if step.error:
            step.error = self._redactor.text(step.error, self.learned)
        if step.notes:
            step.notes = tuple(replace(note, detail=self._name(note.detail)) for note in step.notes)
        if step.details:
            step.details = self._all(step.details)
        if step.side_call:
            step.side_call = self._name(step.side_call)
        if not (step.kind or step.name or step.emitter):
            return
        labels = step.name, step.operation, step.agent, step.emitter, step.version, step.model
        if len(joined := "".join(labels)) > _LONGEST_REMEMBERED or (joined and not _are_clean(self._redactor, labels)):
            step.name, step.operation, step.agent, step.emitter, step.version, step.model = map(self._name, labels)
        if step.response_id:
            step.response_id = self._redactor.text(step.response_id, self.learned)
        if step.system:
            step.system = self._all(step.system)
        if step.input:
            step.input = self._history(step.input)
        if step.output:
            step.output = self._all(step.output)

    def _history(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        raw, safe = self._latest
        safe = safe + self._all(items[len(raw) :]) if items[: len(raw)] == raw else self._all(items)
        self._latest = items, safe
        return safe

    def _all(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        known = self._items.get
        return tuple([known(item) or self._new(item) for item in items])

    def _new(self, item: Item) -> Item:
        safe: Item
        if isinstance(item, Text):
            safe = Text(
                item.role, item.text and self._text(item.text), item.kind and self._name(item.kind), item.choice
            )
        elif isinstance(item, Call):
            arguments = item.arguments and self._json(item.arguments)
            safe = Call(self._name(item.id), self._name(item.name), arguments, item.hosted, item.choice)
            if item.server or item.operation:
                safe = replace(safe, server=self._name(item.server), operation=self._name(item.operation))
        elif isinstance(item, Result):
            value = item.value and (self._json if item.structured else self._text)(item.value)
            safe = replace(item, id=self._name(item.id), name=self._name(item.name), value=value)
        elif isinstance(item, Detail):
            safe = self._detail(item)
        else:
            safe = ManualEvent(item.type, self._json(item.data))
        if safe == item:
            safe = item  # It has its hash already.
        else:
            self.redacted += 1
        self._items[item] = safe
        self.size += 200
        return safe

    def _detail(self, detail: Detail) -> Detail:
        def under_its_key(value: Json) -> Json:
            """A key such as `password` can be all that marks a secret."""
            (safe,) = self._redactor.value({detail.name: value}, self.learned).values()
            return safe

        if detail.topic in (Topic.UNREAD, Topic.LABEL):
            self.size += len(detail.value)
            value = _within_json(detail.value, under_its_key)
        else:
            value = self._json(detail.value)
        name, status, call_id = map(self._name, (detail.name, detail.status, detail.call_id))
        return Detail(detail.topic, name, value, status, call_id)

    def _name(self, name: str) -> str:
        if (safe := self._names.get(name)) is None:
            safe = self._names[name] = self._text(name)
        return safe

    def _text(self, text: str) -> str:
        self.size += len(text)
        return self._redactor.text(text, self.learned)

    def _json(self, text: str) -> str:
        self.size += len(text)
        return _within_json(text, lambda value: self._redactor.value(value, self.learned))


@lru_cache(maxsize=1024)
def _are_clean(redactor: Redactor, labels: tuple[str, ...]) -> bool:
    """Every run of an agent has the same few names."""
    return all(redactor.text(label, set()) is label for label in labels)


def sweep_item(item: Item, sweeper: Sweeper) -> Item:
    """The item without bare copies of known secrets: the same object if it had none. Names and ids stay."""
    if isinstance(item, Text):
        text = item.text and sweeper.text(item.text)
        return item if text is item.text else replace(item, text=text)
    if isinstance(item, Call):
        arguments = item.arguments and _within_json(item.arguments, sweeper.value)
        server = item.server and sweeper.text(item.server)
        is_clean = arguments is item.arguments and server is item.server
        return item if is_clean else replace(item, arguments=arguments, server=server)
    if isinstance(item, Detail):
        name, held = sweeper.text(item.name), _within_json(item.value, sweeper.value)
        return item if name is item.name and held is item.value else replace(item, name=name, value=held)
    if isinstance(item, Result):
        value = item.value and (
            _within_json(item.value, sweeper.value) if item.structured else sweeper.text(item.value)
        )
        return item if value is item.value else replace(item, value=value)
    data = _within_json(item.data, lambda data: sweep_data(data, sweeper))
    return item if data is item.data else replace(item, data=data)


def sweep_data(data: dict[str, Json], sweeper: Sweeper) -> dict[str, Json]:
    """The `data` of an event, swept."""
    swept = {key: value if key in _NAMES_IN_EVENTS else sweeper.value(value) for key, value in data.items()}
    return data if swept == data else swept


def sweep_labels(step: Step, sweeper: Sweeper) -> Step:
    """The step with its own free text swept: the same object if nothing changed. Its items are left."""
    error = step.error and sweeper.text(step.error)
    name = sweeper.text(step.name)
    notes = tuple(replace(note, detail=sweeper.text(note.detail)) for note in step.notes)
    if (error, name, notes) == (step.error, step.name, step.notes):
        return step
    return replace(step, error=error, name=name, notes=notes)


def sweep_steps(steps: Iterable[Step], sweeper: Sweeper) -> list[Step]:
    swept: dict[Item, Item] = {}

    def each(items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple([swept.get(item) or swept.setdefault(item, sweep_item(item, sweeper)) for item in items])

    return [
        replace(
            sweep_labels(step, sweeper),
            system=each(step.system),
            input=each(step.input),
            output=each(step.output),
            details=each(step.details),
        )
        for step in steps
    ]


def _within_json(text: str, change: Callable[[Json], Json]) -> str:
    value = load(text)
    changed = change(value)
    return text if changed is value else dump(changed)
