"""Masks bare copies of secrets that were recognised elsewhere."""

from collections.abc import Iterable
from typing import Any

from otel_bridge.redaction.placeholder import Secret, fingerprint
from otel_bridge.redaction.redactor import map_strings


class Sweeper:
    def __init__(self, key: bytes, secrets: Iterable[Secret]) -> None:
        self._key, self._secrets = key, sorted(secrets)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            at = -1
            while (at := text.find(secret.prefix, at + 1)) >= 0:
                if fingerprint(self._key, text[at : at + secret.length]) == secret.fingerprint:
                    text = f"{text[:at]}[redacted:credential:{secret.fingerprint}]{text[at + secret.length :]}"
        return text

    def value(self, value: Any) -> Any:
        return map_strings(value, self.text)
