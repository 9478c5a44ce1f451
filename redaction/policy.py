"""The `processors.redaction` section of the configuration."""

import os
import re
from pathlib import Path

import re2
from pydantic import BaseModel, ConfigDict, Field, field_validator

from otel_bridge.redaction.matching.rule import linear
from otel_bridge.redaction.placeholder import KIND
from otel_bridge.redaction.rules.personal import PersonalData

# A shorter known value would be found all over ordinary text.
_SHORTEST_KNOWN_VALUE = 4


def _check_pattern(pattern: str, label: str) -> None:
    try:
        compiled = linear(pattern, unicode=True)
    except re2.error as error:
        # After its colon RE2 quotes the pattern, which may spell out a secret.
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise ValueError(f"{label} is not valid RE2, which has no look-around or backreferences: {reason}") from None
    if compiled.search(b""):
        raise ValueError(f"{label} matches empty text; it must need at least one character")


def _checked_value(value: str, source: str) -> str:
    if len(value) < _SHORTEST_KNOWN_VALUE:
        raise ValueError(f"{source} is shorter than {_SHORTEST_KNOWN_VALUE} characters, and would match ordinary text")
    return value


def _file_values(path: Path) -> list[str]:
    try:
        lines = path.expanduser().read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    return [_checked_value(line.strip(), f"line {n} of {path}") for n, line in enumerate(lines, 1) if line.strip()]


def _variable_value(name: str, position: int) -> str:
    if name not in os.environ:
        # `${env:NAME}` in place of `NAME` puts the secret itself here.
        if re.fullmatch("[A-Z]+(?:_[A-Z0-9]+)*", name):
            raise ValueError(f"the environment variable {name} is not set")
        raise ValueError(f"entry {position} names no environment variable that is set; give the name, not the value")
    return _checked_value(os.environ[name].strip(), f"the environment variable {name}")


class RedactionSettings(BaseModel):
    """What to redact besides the built-in credentials, which cannot be switched off."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    patterns: dict[str, str] = Field(
        default={},
        repr=False,
        description="More secrets, as kind: RE2 pattern. The first group, if any, is the secret.",
    )
    keys: tuple[str, ...] = Field(default=(), description="More field names whose values are secret.")
    values_file: Path | None = Field(default=None, description="A file of known secrets, one a line.")
    values_env: tuple[str, ...] = Field(
        default=(), description="Names of environment variables that hold known secrets."
    )
    keep: tuple[str, ...] = Field(
        default=(), description="RE2 patterns for text that is never redacted, such as an evaluator's canaries."
    )
    personal_data: tuple[PersonalData, ...] = Field(default=(), description="Classes of personal data to redact too.")

    def known_values(self) -> list[str]:
        """Read `values_file` and `values_env`. The settings themselves never hold the values."""
        from_file = _file_values(self.values_file) if self.values_file else []
        return from_file + [_variable_value(name, n) for n, name in enumerate(self.values_env, 1)]

    @field_validator("patterns")
    @classmethod
    def _check_patterns(cls, patterns: dict[str, str]) -> dict[str, str]:
        for position, (kind, pattern) in enumerate(patterns.items(), 1):
            if not re.fullmatch(KIND, kind):
                raise ValueError(f"the kind of pattern {position} must be 1 to 64 lower-case letters, digits or _")
            _check_pattern(pattern, f"the pattern for {kind}")
        return patterns

    @field_validator("keep")
    @classmethod
    def _check_keep(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for position, pattern in enumerate(patterns, 1):
            _check_pattern(pattern, f"pattern {position}")
        return patterns

    @field_validator("keys")
    @classmethod
    def _check_keys(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        for position, key in enumerate(keys, 1):
            if not re.fullmatch(r"[\w .-]{1,64}", key) or not any(map(str.isalnum, key)):
                raise ValueError(f"key {position} must be a field name of up to 64 letters, digits, spaces, _, . or -")
        return keys

    @field_validator("values_file")
    @classmethod
    def _check_file(cls, path: Path | None) -> Path | None:
        if path:
            _file_values(path)
        return path

    @field_validator("values_env")
    @classmethod
    def _check_variables(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for position, name in enumerate(names, 1):
            _variable_value(name, position)
        return names
