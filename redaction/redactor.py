"""Replaces the secrets in text and in JSON values."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from otel_bridge.redaction.hits import ESCAPE
from otel_bridge.redaction.json_values import rebuilt_dict, rebuilt_list
from otel_bridge.redaction.judging.members import Cue, is_special_name, item_cues, member_cue
from otel_bridge.redaction.judging.names import LONGEST_NAME
from otel_bridge.redaction.matching.escapes import decode, encode
from otel_bridge.redaction.matching.rule import Hit, Trust
from otel_bridge.redaction.placeholder import ESCAPE_MARK, Fingerprinter, placeholder
from otel_bridge.redaction.policy import RedactionSettings
from otel_bridge.redaction.rules.shapes import SHORTEST_SHAPE
from otel_bridge.redaction.scanner import Scanner
from otel_bridge.redaction.sweeping.learning import Learner
from otel_bridge.redaction.sweeping.secret import Secret

_DEFAULTS = RedactionSettings()
# No built-in rule finds anything in a short word, or in an id of hexadecimal digits.
_is_name_or_id = re.compile(rf"(?:call_)?[0-9a-f]{{20,64}}|[\w./-]{{0,{SHORTEST_SHAPE - 1}}}", re.ASCII).fullmatch
_LONGEST_ID = 70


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
        scanner = Scanner(settings, [*settings.known_values(), *filter(str.strip, known_values)])
        self._scan, self._names = scanner.scan, scanner.names
        self._shortest = min(_LONGEST_ID, scanner.shortest_added)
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
        hits = self._scan(text)
        return self._replaced(text, hits, learned) if hits else text

    def value(self, value: Any, learned: set[Secret]) -> Any:
        if isinstance(value, str):
            return self.text(value, learned)
        return self._object(value, None, learned) if isinstance(value, dict) else self._value(value, None, learned)

    def _value(self, value: Any, cue: Cue | None, learned: set[Secret]) -> Any:
        if isinstance(value, str) and not cue:
            return self.text(value, learned)
        if isinstance(value, dict):
            return self._object(value, cue, learned)
        if isinstance(value, list | tuple):
            cued = zip(value, item_cues(value, cue, self._names), strict=True)
            return rebuilt_list(value, [self._value(item, item_cue, learned) for item, item_cue in cued])
        if not cue or isinstance(value, bool) or not isinstance(value, str | int | float):
            return value
        text = value if isinstance(value, str) else str(value)
        return self._replaced(text, hits, learned) if (hits := self._scan(text, cue)) else value

    def _check_plain_name(self, name: str) -> bool:
        return not (is_special_name(name) or self._names.role(name) or self._scan(name))

    def _object(self, members: dict[Any, Any], parent: Cue | None, learned: set[Secret]) -> Any:
        is_plain = self._is_plain_name
        for name in members:
            if parent or not (isinstance(name, str) and len(name) < LONGEST_NAME and is_plain(name)):
                cues = [member_cue(members, name, parent, self._names) for name in members]
                items = [self._value(item, cue, learned) for item, cue in zip(members.values(), cues, strict=True)]
                return rebuilt_dict(members, [self._value(name, None, learned) for name in members], items)
        result = members
        for name, item in members.items():
            new = self.text(item, learned) if isinstance(item, str) else self._value(item, None, learned)
            if new is not item:
                result = dict(members) if result is members else result
                result[name] = new
        return result

    def _replaced(self, text: str, hits: list[Hit], learned: set[Secret]) -> str:
        data = encode(text)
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
