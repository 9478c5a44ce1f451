"""Makes a fork wait for the locks of runs. A child would otherwise inherit one that no thread is left to release."""

import os
import threading
import weakref
from typing import Protocol


class Lock(Protocol):
    def acquire(self) -> bool: ...

    def release(self) -> None: ...


_guarded: "weakref.WeakSet[Lock]" = weakref.WeakSet()
_registering = threading.Lock()
_held: list[Lock] = []


def hold_across_forks(lock: Lock) -> None:
    with _registering:
        _guarded.add(lock)


def _acquire_all() -> None:
    _registering.acquire()
    for lock in list(_guarded):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registering.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)
