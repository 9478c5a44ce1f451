"""The redactor for evidence and exports that have no store: one key for the process, and its Targets' tokens."""

import secrets
from functools import lru_cache

from otel_bridge.redaction import RedactionSettings, Redactor

_KEY = secrets.token_bytes(32)
_tokens: list[str] = []


def keep_secret(token: str) -> None:
    """From now on the token is redacted by whatever this process collects or exports through us."""
    if token not in _tokens:
        _tokens.append(token)


def own_tokens() -> tuple[str, ...]:
    return tuple(_tokens)


def own_redactor(settings: RedactionSettings | None = None) -> Redactor:
    return Redactor(settings, key=_KEY, known_values=own_tokens()) if settings else _default(own_tokens())


@lru_cache(maxsize=1)
def _default(tokens: tuple[str, ...]) -> Redactor:
    return Redactor(key=_KEY, known_values=tokens)
