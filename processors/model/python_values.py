"""Any Python value as a JSON value."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from enum import Enum

from otel_bridge.processors.model.jsontext import Json, valid_text

# Beyond what `dump` keeps as structure, and well within the interpreter's stack.
_MAX_DEPTH = 100


def _as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def json_value(value: object, of_bytes: Callable[[bytes], str] = _as_text) -> Json:
    """A copy made of JSON's own types, in valid Unicode. Never raises, and never advances an iterator."""
    return _plain(value, of_bytes, ())


def text_form(value: object) -> str:
    """`str(value)` in valid Unicode, or the name of its type where that fails."""
    try:
        return _as_text(bytes(value)) if isinstance(value, bytes | bytearray) else valid_text(str(value))
    except Exception:
        return f"<{type(value).__name__}>"


def _plain(value: object, of_bytes: Callable[[bytes], str], above: tuple[int, ...]) -> Json:
    if type(value) is str:
        return valid_text(value)
    if value is None or isinstance(value, bool):
        return value
    if id(value) in above:
        return "<circular reference>"
    if len(above) >= _MAX_DEPTH:
        return text_form(value)
    above += (id(value),)
    try:
        if isinstance(value, Enum):
            return _plain(value.value, of_bytes, above)
        if isinstance(value, int):
            return int(value) if value.bit_length() <= 64 else text_form(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, bytes | bytearray):
            return of_bytes(bytes(value))
        if isinstance(value, list | tuple | set | frozenset):
            return [_plain(item, of_bytes, above) for item in value]
        if (fields := _fields(value)) is not None:
            return {
                text_form(key.value if isinstance(key, Enum) else key): _plain(item, of_bytes, above)
                for key, item in fields.items()
            }
    except Exception:
        pass
    return text_form(value)


def _fields(value: object) -> Mapping[object, object] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # A pydantic model.
    return dict(value.model_dump()) if hasattr(value, "model_dump") else None
