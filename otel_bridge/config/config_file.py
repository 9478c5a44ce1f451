"""Reads a configuration file, and says what is wrong with it in its own keys."""

import difflib
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from otel_bridge.config.references import BadReferenceError, References
from otel_bridge.config.section import section_of
from otel_bridge.config.settings import Config


class ConfigError(ValueError):
    """One line for each fault. It shows keys, never values."""


def load_config(path: Path | None = None, overrides: Mapping[str, object] | None = None) -> Config:
    """The defaults, under the file, under `overrides`: values by dotted key, of which None is skipped."""
    return _validated(_parse(path) if path else {}, overrides or {})


def _validated(written: dict[str, Any], overrides: Mapping[str, object], text_keys: Set[str] = frozenset()) -> Config:
    references = References(text_keys)
    try:
        tree = references.filled(written)
    except BadReferenceError as error:
        raise ConfigError(str(error)) from None
    except RecursionError:
        raise ConfigError("the configuration is nested too deeply, or an alias in it holds itself") from None
    for dotted, value in overrides.items():
        if value is not None:
            _override(tree, dotted.split("."), value)
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        faults = error.errors()
    # A password such as `[abc]` reads as a YAML list, but its option takes text.
    wanted_text = {_key_of(fault) for fault in faults if fault["type"] in ("string_type", "path_type")}
    if misread := wanted_text & references.structured_keys:
        return _validated(written, overrides, misread.union(text_keys))
    raise ConfigError("\n".join(map(_explain, faults)))


def _parse(path: Path) -> dict[str, Any]:
    # Most commands are given no file, and start sooner without PyYAML.
    from otel_bridge.config.yaml_text import YamlError, parse_yaml

    try:
        tree = parse_yaml(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except YamlError as error:
        raise ConfigError(f"{path}, line {error.line}: {error}" if error.line else f"{path}: {error}") from None
    if not isinstance(tree, dict | None):
        raise ConfigError(f"{path}: expected sections such as receivers and exporters")
    return tree or {}


def _override(tree: Any, keys: list[str], value: object) -> None:
    for key in keys[:-1]:
        if not isinstance(tree, dict):
            return
        # Giving one protocol an address must not switch the other off.
        tree[key] = tree.get(key) or ({"grpc": {}, "http": {}} if key == "protocols" else {})
        tree = tree[key]
    if isinstance(tree, dict):
        tree[keys[-1]] = value


def _all_keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        inner = section_of(field.annotation)
        keys += [prefix + name, *(_all_keys(inner, f"{prefix}{name}.") if inner else ())]
    return keys


def _key_of(fault: ErrorDetails) -> str:
    return ".".join(map(str, fault["loc"]))


def _explain(fault: ErrorDetails) -> str:
    key = _key_of(fault)
    if fault["type"] != "extra_forbidden":
        message = fault["msg"].removeprefix("Value error, ")
        message = "expected a section of keys and values" if fault["type"] == "model_type" else message
        return f"{key}: {message}" if key else message
    parent, _, name = key.rpartition(".")
    known = _all_keys(Config)
    siblings = {other.rpartition(".")[2]: other for other in known if other.rpartition(".")[0] == parent}
    close = [siblings[match] for match in difflib.get_close_matches(name.lower(), siblings, 1)]
    if guesses := _misplaced(name, known) or close:
        return f"{key}: unknown option. Did you mean {guesses[0]}?"
    return f"{key}: unknown option. The options here are: {', '.join(siblings)}."


def _misplaced(name: str, known: list[str]) -> list[str]:
    """The one key of this very name, if there is just one."""
    found = [key for key in known if key.rpartition(".")[2] == name]
    return found if len(found) == 1 else []
