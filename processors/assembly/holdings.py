"""What a run's events hold already, so that content which only repeats it is not told again."""

import re
from functools import cached_property

from otel_bridge.processors.assembly.equivalence import wording
from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import Json, leaves_of

# A shorter text may lie inside any word by chance.
_SHORTEST_PART = 12
# Past this many characters searched, a text counts as new. That tells more than need be, and never less.
_SEARCH_BUDGET_CHARS = 500_000_000
_PLAIN_WORD = re.compile(r"\w+")
_WITH_CONTENT = (
    *(otel.CONTENT, otel.SUBJECT, otel.SERVER, otel.SENT_CALL_ID, otel.MODEL, otel.OTHER_VERSIONS),
    *(otel.EXECUTED_NAME, otel.EXECUTED_ARGUMENTS, otel.SHOWN_TO_MODEL, otel.TOOL_RETURNED),
)


def _squeeze(text: str) -> str:
    return wording(text).replace(" ", "")


class Holdings:
    """Each index is built when it is first needed, since most runs have nothing left over."""

    def __init__(self, facts: list[Fact]) -> None:
        self._facts = list(facts)
        self._added: set[Json] = set()
        self._verdicts: dict[str, bool] = {}
        self._budget = _SEARCH_BUDGET_CHARS

    def add(self, value: Json) -> None:
        self._added.update(leaves_of(value))

    def has(self, leaf: Json) -> bool:
        return leaf in self._added or self.has_read(leaf)

    def has_read(self, leaf: Json) -> bool:
        """Among the facts that it began with: whatever its quoting and layout, and also as a part of a longer text."""
        if leaf is None or leaf in self._leaves:
            return True
        text = str(leaf)
        if text not in self._verdicts:
            self._verdicts[text] = self._has_words(text)
        return self._verdicts[text]

    def has_reply(self, text: str) -> bool:
        """As the whole of a reply, however that was split. Inside a longer text it may mean the opposite."""
        return _squeeze(text) in self._replies

    def has_most_of(self, text: str) -> bool:
        """Two in three of its words, in any order, as where an emitter retells a message in its own layout."""
        words = _PLAIN_WORD.findall(text)
        return 3 * sum(word in self._plain_words for word in words) >= 2 * len(words)

    def _has_words(self, text: str) -> bool:
        words = wording(text).split()
        if len(words) <= 1 and self._words.issuperset(words):
            return True
        squeezed = "".join(words)
        if len(squeezed) < _SHORTEST_PART and not self._words.issuperset(words):
            return False
        self._budget -= len(self._squeezed)
        return self._budget > 0 and squeezed in self._squeezed

    @cached_property
    def _values(self) -> list[Json]:
        values: list[Json] = []
        for fact in self._facts:
            values += fact.data.values()
            values += [fact.attributes[name] for name in _WITH_CONTENT if name in fact.attributes]
            if fact.node:
                values.append(fact.node.agent)
        return values

    @cached_property
    def _leaves(self) -> set[Json]:
        return {value for value in self._values if isinstance(value, str)} | set(leaves_of(self._values))

    @cached_property
    def _wordings(self) -> list[str]:
        return [wording(value) for value in self._values]

    @cached_property
    def _words(self) -> set[str]:
        return {word for words in self._wordings for word in words.split()}

    @cached_property
    def _replies(self) -> set[str]:
        parts: dict[Json, list[str]] = {}
        for fact in self._facts:
            if fact.type == "message" and fact.data["role"] == "assistant" and otel.PART not in fact.attributes:
                parts.setdefault(fact.attributes.get(otel.REPLY_ID), []).append(_squeeze(fact.data["text"]))
        return {text for texts in parts.values() for text in (*texts, "".join(texts))}

    @cached_property
    def _plain_words(self) -> set[str]:
        return {plain for word in self._words for plain in _PLAIN_WORD.findall(word)}

    @cached_property
    def _squeezed(self) -> str:
        """All texts without their spaces. An agent's answer may be its replies in a row, so those are joined too."""
        said = (fact.data for fact in self._facts if fact.type == "message" and otel.PART not in fact.attributes)
        in_a_row = "".join(wording(data["text"]) for data in said if data["role"] == "assistant")
        return "\n".join([*dict.fromkeys(self._wordings), in_a_row]).replace(" ", "")
