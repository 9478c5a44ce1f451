"""Replaces the secrets in text and in JSON values."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from otel_bridge.redaction.json_values import rebuilt_dict, rebuilt_list
from otel_bridge.redaction.judging.extent import whole_value
from otel_bridge.redaction.judging.names import CONFIGURED, LONGEST_NAME, NameRole, member_role
from otel_bridge.redaction.judging.values import Grade
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.escapes import decode, encode
from otel_bridge.redaction.matching.rule import Hit, Trust
from otel_bridge.redaction.placeholder import ESCAPE_MARK, Fingerprinter, placeholder
from otel_bridge.redaction.policy import RedactionSettings
from otel_bridge.redaction.rules.columns import encoded_secret
from otel_bridge.redaction.rules.members import TAGS, record_role
from otel_bridge.redaction.rules.shapes import SHORTEST_SHAPE
from otel_bridge.redaction.scanner import ESCAPE, Scanner
from otel_bridge.redaction.sweeping.learning import Learner
from otel_bridge.redaction.sweeping.secret import Secret

_DEFAULTS = RedactionSettings()
_is_one_word = re.compile(r"[\w./-]*", re.ASCII).fullmatch
# No built-in rule finds anything in a short word, or in an id of hexadecimal digits.
_is_name_or_id = re.compile(rf"(?:call_)?[0-9a-f]{{20,64}}|[\w./-]{{0,{SHORTEST_SHAPE - 1}}}", re.ASCII).fullmatch
_LONGEST_ID = 70
_VALUE_NAMES = frozenset({"value", "Value", "ParameterValue"})
_LABEL_NAMES = ("name", "Name", "key", "Key", "ParameterKey", "header", "field", "label")
_KUBERNETES_DATA = NameRole("kubernetes", Grade.NOTHING)


class Redactor:
    """Immutable, and safe to share between threads.

    `key` makes the fingerprints: equal secrets get equal fingerprints under one key. `known_values` go wherever they
    stand. Both methods return the very object they were given if it holds no secret, and add to `learned` what a
    `Sweeper` should look for in the rest of the run. Redact a text once: a second pass would escape the placeholders.
    """

    def __init__(
        self, settings: RedactionSettings | None = None, *, key: bytes, known_values: Iterable[str] = ()
    ) -> None:
        settings = settings or _DEFAULTS
        self._key, self._fingerprint = key, Fingerprinter(key)
        self._scanner = Scanner(settings, [*settings.known_values(), *filter(str.strip, known_values)])
        self._suspects = self._scanner.suspects
        self._shortest = min(_LONGEST_ID, self._scanner.shortest_added)
        self._learner = Learner(self._fingerprint, settings.keep)
        self._is_plain_name = lru_cache(4096)(self._check_plain_name)

    @property
    def key(self) -> bytes:
        return self._key

    def fingerprint(self, value: str) -> str:
        """What the placeholders of this value bear, if it was masked under this key."""
        return self._fingerprint(value)

    def learn(self, value: str, *, trusted: bool = True) -> frozenset[Secret]:
        """What a `Sweeper` needs to find a secret that came some other way than in text, such as in a header.

        Unless it is `trusted`, a plain value such as `dummy` is only tied to its copies, and not masked.
        """
        trust = Trust.VOUCHED if trusted else Trust.CUED
        return frozenset(self._learner.secrets(encode(value), trust, self.fingerprint(value)))

    def text(self, text: str, learned: set[Secret]) -> str:
        if len(text) < self._shortest and _is_name_or_id(text):
            return text
        data = text.encode("utf-8", "surrogatepass")
        hits = self._suspects(data)
        return self._replaced(text, data, self._scanner.scan(data, hits), learned) if hits else text

    def value(self, value: Any, learned: set[Secret]) -> Any:
        if isinstance(value, str):
            return self.text(value, learned)
        if isinstance(value, dict):
            return self._object(value, None, learned)
        if isinstance(value, list | tuple):
            return self._array(value, learned)
        return value

    def _check_plain_name(self, name: str) -> bool:
        is_special = name in _VALUE_NAMES or name == "kind" or name in TAGS or self._scanner.names.role(name)
        return not is_special and not self._suspects(encode(name))

    def _object(self, members: dict[Any, Any], parent: NameRole | None, learned: set[Secret]) -> Any:
        is_plain = self._is_plain_name
        for name in members:
            if parent or not (isinstance(name, str) and len(name) < LONGEST_NAME and is_plain(name)):
                items = [
                    self._under(item, self._role(members, name, parent), learned) for name, item in members.items()
                ]
                return rebuilt_dict(members, [self.value(name, learned) for name in members], items)
        result = members
        for name, item in members.items():
            if (new := self.value(item, learned)) is not item:
                result = dict(members) if result is members else result
                result[name] = new
        return result

    def _role(self, members: dict[Any, Any], name: object, parent: NameRole | None) -> NameRole | None:
        if parent is _KUBERNETES_DATA or parent is CONFIGURED or not isinstance(name, str):
            return parent
        if name in ("data", "stringData") and members.get("kind") == "Secret":
            return _KUBERNETES_DATA
        if role := record_role(members, name):
            return role
        labels = [members.get(label) for label in _LABEL_NAMES] if name in _VALUE_NAMES else [name]
        roles = (self._scanner.names.role(label) for label in labels if isinstance(label, str))
        return next(filter(None, roles), None) or (parent and member_role(parent, name))

    def _array(self, items: list[Any] | tuple[Any, ...], learned: set[Secret]) -> Any:
        """A string may name the item after it: in a header pair, or as a command's flag."""
        new, role, setting = [], None, Tie.DATA
        for item in items:
            new.append(self._under(item, role, learned, setting) if role else self.value(item, learned))
            role = None
            if isinstance(item, str) and len(item) < LONGEST_NAME and (len(items) == 2 or item.startswith("--")):
                role = self._scanner.names.role(item) if _is_one_word(item) else None
                setting = Tie.DATA if item.startswith("--") else Tie.LOOSE
        return rebuilt_list(items, new)

    def _under(self, value: Any, role: NameRole | None, learned: set[Secret], setting: Tie = Tie.DATA) -> Any:
        """Redact a value that stands under a name."""
        if role is None or value is None or isinstance(value, bool):
            return self.value(value, learned)
        if isinstance(value, dict):
            return self._object(value, role, learned)
        if isinstance(value, list | tuple):
            inner = Tie.DATA if role is CONFIGURED else Tie.LOOSE
            return rebuilt_list(value, [self._under(item, role, learned, inner) for item in value])
        if not isinstance(value, str | int | float):
            return value

        def named(data: bytes) -> list[Hit]:
            if role is _KUBERNETES_DATA:
                return encoded_secret(data, 0, len(data))
            return [] if data.startswith(b"--") else whole_value(data, 0, len(data), role, setting)

        text = str(value)
        data = encode(text)
        new = self._replaced(text, data, self._scanner.scan(data, self._suspects(data), named), learned)
        return value if new is text else new

    def _replaced(self, text: str, data: bytes, hits: list[Hit], learned: set[Secret]) -> str:
        if not hits:
            return text
        result, copied, taught = bytearray(), 0, set()
        for start, end, kind, value, learn, quote, trust in hits:
            result += data[copied:start]
            copied = end
            if kind == ESCAPE:
                result += ESCAPE_MARK.encode() + data[start:end]
                continue
            assert value is not None
            fingerprint = self.fingerprint(decode(value))
            result += quote + placeholder(kind, fingerprint).encode() + quote
            for secret in (value,) if learn is None else learn:
                if (secret, trust) not in taught:
                    taught.add((secret, trust))
                    learned.update(self._learner.secrets(secret, trust, fingerprint))
        return (result + data[copied:]).decode("utf-8", "surrogatepass")
