"""Fills in `${NAME}`, `${env:NAME}` and `${file:PATH}` in a configuration's values, in the Collector's syntax."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

# An escaped dollar, the start of a reference, or its end.
_TOKEN = re.compile(r"(\$\$|\$\{|\})")
_VARIABLE = re.compile(r"(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>.*))?", re.DOTALL | re.ASCII)
_MAX_INCLUDES = 16
_ADVICE = "write ${NAME}, ${env:NAME}, ${env:NAME:-default} or ${file:PATH}; or $${ for the text ${"


class BadReferenceError(ValueError):
    """It names the key, and never a value."""


class References:
    """A value that is one reference alone may stand for a list or a section. All else is text, taken as it is."""

    def __init__(self, text_keys: Collection[str] = ()) -> None:
        """The options in `text_keys` get text, whatever it looks like."""
        self._text_keys = text_keys
        # The options at which a reference was read as a list or a section.
        self.structured_keys: set[str] = set()

    def filled(self, value: Any, key: str = "", includes: int = 0) -> Any:
        prefix = f"{key}." if key else ""
        if isinstance(value, dict):
            return {name: self.filled(item, f"{prefix}{name}", includes) for name, item in value.items()}
        if isinstance(value, list):
            return [self.filled(item, f"{prefix}{place}", includes) for place, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        pieces = _pieces(value, key)
        text = "".join(pieces)
        is_one_reference = len(pieces) == 1 and value.startswith("${") and text != value
        if not is_one_reference or key in self._text_keys or (structure := _structure(text)) is None:
            return text
        if includes >= _MAX_INCLUDES:
            raise BadReferenceError(f"{key}: its references go round in a circle")
        self.structured_keys.add(key)
        return self.filled(structure, key, includes + 1)


def _structure(text: str) -> Any:
    from otel_bridge.config.yaml_text import YamlError, parse_yaml

    with suppress(YamlError):
        if isinstance(parsed := parse_yaml(text), dict | list):
            return parsed
    return None


def _pieces(value: str, key: str) -> list[str]:
    """The value's plain text and what each reference stands for, in order. References may be nested."""
    levels: list[list[str]] = [[]]
    for token in filter(None, _TOKEN.split(value)):
        if token == "${":
            levels.append([])
        elif token == "}" and len(levels) > 1:
            reference = "".join(levels.pop())
            levels[-1].append(_looked_up(reference, key))
        else:
            levels[-1].append("$" if token == "$$" else token)
    # A reference that is never closed is plain text.
    return levels[0] + ["${" + "".join(level) for level in levels[1:]]


def _looked_up(reference: str, key: str) -> str:
    if reference.startswith("file:"):
        return _file_text(Path(reference.removeprefix("file:")), key)
    if not (variable := _VARIABLE.fullmatch(reference)):
        raise BadReferenceError(f"{key}: unknown kind of reference; {_ADVICE}")
    if (found := os.environ.get(variable["name"]) or variable["default"]) is None:
        raise BadReferenceError(f"{key}: the environment variable {variable['name']} is not set")
    return found


def _file_text(path: Path, key: str) -> str:
    try:
        # An editor's last line break is no part of a token.
        return path.expanduser().read_text("utf-8-sig").rstrip("\n")
    except OSError as error:
        raise BadReferenceError(f"{key}: {path}: {error.strerror}") from None
    except ValueError:
        raise BadReferenceError(f"{key}: {path}: not text in UTF-8") from None
