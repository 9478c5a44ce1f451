"""Rebuilds JSON containers, but only those in which something changed."""

from collections.abc import Iterable
from operator import is_
from typing import Any


def rebuilt_list(original: list[Any] | tuple[Any, ...], items: list[Any]) -> Any:
    return original if all(map(is_, original, items)) else items


def rebuilt_dict(original: dict[Any, Any], names: Iterable[Any], items: list[Any]) -> dict[Any, Any]:
    """Where a changed name would equal another, it gets a number, so no member is lost."""
    names = list(names)
    if all(map(is_, original, names)) and all(map(is_, original.values(), items)):
        return original
    result: dict[Any, Any] = {}
    copies: dict[str, int] = {}
    for old, name, item in zip(original, names, items, strict=True):
        unique = name
        while name is not old and (unique in result or unique in original):
            copies[name] = copies.get(name, 1) + 1
            unique = f"{name}#{copies[name]}"
        result[unique] = item
    return result
