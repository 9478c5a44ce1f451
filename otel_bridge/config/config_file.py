"""Reads a configuration file, and says what is wrong with it in its own keys."""

import difflib
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from otel_bridge.config.references import BadReferenceError, References
from otel_bridge.config.section import section_of
from otel_bridge.config.settings import Config


class ConfigError(ValueError):
    """One line for each fault. It shows keys, never values."""


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would keep only the last of two equal keys."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is there twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: Path | None = None, overrides: Mapping[str, object] | None = None) -> Config:
    """The defaults, under the file, under `overrides`: values by dotted key, of which None is skipped."""
    return _validated(_parse(path) if path else {}, overrides or {})


def _validated(written: dict[str, Any], overrides: Mapping[str, object], text_keys: Set[str] = frozenset()) -> Config:
    references = References(lambda text: yaml.load(text, _Loader), text_keys)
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
    try:
        tree = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ConfigError(f"{path}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{path}: not YAML text in UTF-8, or nested too deeply") from None
    except ValueError:
        raise ConfigError(
            f"{path}: a value in it looks like a date or a number and is none; put it in quotes"
        ) from None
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
