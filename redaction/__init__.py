"""Finds credentials in text and JSON values, and replaces each with a keyed placeholder."""

from importlib import import_module
from typing import TYPE_CHECKING

from otel_bridge.redaction.placeholder import placeholders
from otel_bridge.redaction.sweeping.secret import Secret
from otel_bridge.redaction.sweeping.sweeper import Sweeper

if TYPE_CHECKING:
    from otel_bridge.redaction.policy import RedactionSettings
    from otel_bridge.redaction.redactor import Redactor

__all__ = ["RedactionSettings", "Redactor", "Secret", "Sweeper", "placeholders"]

# Compiling the rules takes longer than a command that only reads a store.
_LOADED_AT_FIRST_USE = {"RedactionSettings": "policy", "Redactor": "redactor"}


def __getattr__(name: str) -> object:
    if name not in _LOADED_AT_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LOADED_AT_FIRST_USE[name]}"), name)
