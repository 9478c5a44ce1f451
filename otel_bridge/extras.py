"""Imports what an extra brings, or says how to install it."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f"{module} is not installed. In a clone of otel-bridge, run: pip install '.[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error
