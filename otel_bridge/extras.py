"""Imports that are put off: what an extra brings, and the names that a package offers."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f"{module} is not installed. In a clone of otel-bridge, run: pip install '.[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error


def on_first_use(package: str, modules: Mapping[str, str]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a package that imports each name from its module when it is first used."""

    def get(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return get, lambda: sorted({*vars(sys.modules[package]), *modules})
