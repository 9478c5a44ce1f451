"""Reads a configuration file, and says what is wrong with it in its own keys."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from otel_bridge.config.section import section_of
from otel_bridge.config.settings import Config

_REFERENCE = re.compile(r"\$\$|\$\{env:(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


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
    tree = _expanded(_parse(path), "") if path else {}
    for dotted, value in (overrides or {}).items():
        if value is not None:
            _override(tree, dotted.split("."), value)
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        raise ConfigError("\n".join(map(_explain, error.errors()))) from None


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
    if not isinstance(tree, dict | None):
        raise ConfigError(f"{path}: expected sections such as receivers and exporters")
    return tree or {}


def _expanded(value: Any, key: str) -> Any:
    def substitute(match: re.Match[str]) -> str:
        if not match["name"]:
            return "$"
        if (found := os.environ.get(match["name"]) or match["default"]) is None:
            raise ConfigError(f"{key}: the environment variable {match['name']} is not set")
        return found

    if isinstance(value, dict):
        return {name: _expanded(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, key) for item in value]
    return _REFERENCE.sub(substitute, value) if isinstance(value, str) else value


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


def _explain(fault: ErrorDetails) -> str:
    key = ".".join(map(str, fault["loc"]))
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
