"""Replaces secrets in text and JSON values."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from otel_bridge.redaction.placeholder import Secret, fingerprint
from otel_bridge.redaction.settings import RedactionSettings

_SHAPES = re.compile(r"(?:ghp_|sk-proj-|sk-ant-|AKIA)[\w-]{16,}|(?<=svc_app:)\w+(?=@)", re.ASCII)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        new: Any = {change(name): map_strings(item, change) for name, item in value.items()}
    elif isinstance(value, list):
        new = [map_strings(item, change) for item in value]
    else:
        return value
    return value if new == value else new


class Redactor:
    def __init__(
        self, settings: RedactionSettings | None = None, *, key: bytes, known_values: Iterable[str] = ()
    ) -> None:
        self.key = key

    def text(self, text: str, learned: set[Secret]) -> str:
        def replace(match: re.Match[str]) -> str:
            secret = Secret(fingerprint(self.key, match[0]), len(match[0]), match[0][:2])
            learned.add(secret)
            return f"[redacted:credential:{secret.fingerprint}]"

        new = _SHAPES.sub(replace, text.replace("[redacted:", "[redacted~:"))
        return text if new == text else new

    def value(self, value: Any, learned: set[Secret]) -> Any:
        return map_strings(value, lambda text: self.text(text, learned))
