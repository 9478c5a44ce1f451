"""What a process remembers of the store, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Thread-safe. Past its capacity it forgets what was put longest ago, but never the latest."""

    def __init__(self, capacity: int) -> None:
        self._room, self._lock = capacity, threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        return entry[0] if (entry := self._entries.get(key)) else None

    def put(self, key: Hashable, value: T, weight: int) -> None:
        with self._lock:
            self._room += self._entries.get(key, (None, 0))[1] - weight
            self._entries[key] = value, weight
            self._entries.move_to_end(key)
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._room += self._entries.pop(key, (None, 0))[1]
