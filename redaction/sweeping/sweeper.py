"""Masks the copies of secrets that were recognised elsewhere in a run."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from otel_bridge.redaction.json_values import rebuilt_dict, rebuilt_list
from otel_bridge.redaction.placeholder import SWEPT, Fingerprinter, placeholder
from otel_bridge.redaction.sweeping.remnants import Remnants
from otel_bridge.redaction.sweeping.search import Search
from otel_bridge.redaction.sweeping.secret import FreshSecret, Reach, Secret

_SWEPT_BEFORE = f"[redacted:{SWEPT}:"


class Sweeper:
    """Immutable, and safe to share between threads. Give it redacted text.

    Sweeping twice changes nothing, and secrets may be applied together or one after another. In the second case, pass
    those that were applied before as `earlier`: they are not sought again, but a copy of a new secret is then found
    even where it overlaps one of theirs. That needs the new secret as a `Redactor` gave it, not as it was stored.

    A copy inside another goes with it. Copies that overlap in part give one placeholder each.
    """

    def __init__(self, key: bytes, secrets: Iterable[Secret], *, earlier: Iterable[Secret] = ()) -> None:
        secrets, fingerprint = frozenset(secrets), Fingerprinter(key)
        masked = [secret for secret in secrets if secret.reach < Reach.TIED]
        tied = [secret for secret in secrets if secret.reach == Reach.TIED]
        self._heads = [
            Secret(*secret)._replace(reach=Reach.ANYWHERE) for secret in secrets if secret.reach == Reach.HEAD
        ]
        self._key, self._earlier = key, frozenset(old for old in earlier if old.reach != Reach.HEAD) - secrets
        self._fresh = [secret for secret in masked if isinstance(secret, FreshSecret)] if self._earlier else []
        self._masked = Search(fingerprint, masked)
        self._tied = Search(fingerprint, tied)
        self._has_numbers = any(secret.prefix.isdigit() for secret in masked)
        # Whether it can change a text, and whether it can find a plain copy.
        self.masks, self.ties = bool(masked), bool(tied)

    @cached_property
    def of_cut_copies(self) -> "Sweeper | None":
        """Masks the start of each copy that was cut short. Use it last, with all of a run's secrets known.

        Two secrets may start alike. Applied to a stored row, it could take a part of one that is learned later.
        """
        return Sweeper(self._key, self._heads) if self._heads else None

    @cached_property
    def _remnants(self) -> Remnants:
        return Remnants(self._fresh, self._earlier, Sweeper(self._key, self._earlier).text)

    def text(self, text: str) -> str:
        """The text with each copy masked; the same object if it holds none."""
        copies = self._masked.copies(text)
        if self._fresh and _SWEPT_BEFORE in text:
            copies += self._remnants.copies(text)
        if not copies:
            return text
        pieces, copied = [], 0
        for start, end, fingerprint, kind in sorted(copies, key=lambda copy: (copy.start, -copy.end, copy)):
            if end > copied:
                pieces += [text[copied:start], placeholder(kind, fingerprint)]
                copied = end
        return "".join([*pieces, text[copied:]])

    def value(self, value: Any) -> Any:
        """The JSON value with each copy masked, in names too; the same object if it holds none."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return rebuilt_dict(value, map(self.value, value), list(map(self.value, value.values())))
        if isinstance(value, list | tuple):
            return rebuilt_list(value, list(map(self.value, value)))
        if self._has_numbers and type(value) is int and (swept := self.text(digits := str(value))) is not digits:
            return swept
        return value

    def plain_copies(self, value: Any) -> set[str]:
        """The fingerprints of the masked values that are too plain to sweep, and that this JSON value holds."""
        return {copy.fingerprint for text in _texts(value) for copy in self._tied.copies(text)} if self.ties else set()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str) or type(value) is int:
        yield str(value)
