"""Group commit: writes that would have waited for each other go to the disk together."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class _Place(Generic[T]):
    write: T
    keys: set[str]
    # Held until it is this write's turn, or another thread has committed it.
    called: threading.Lock = field(default_factory=threading.Lock)
    is_leader: bool = False
    error: BaseException | None = None


class Groups(Generic[T]):
    """Writes with a key in common take turns, and the others run side by side."""

    def __init__(self, commit: Callable[[list[T]], None]) -> None:
        self._commit, self._lock = commit, threading.Lock()
        self._busy: set[str] = set()
        self._waiting: list[_Place[T]] = []

    def commit(self, write: T, keys: set[str]) -> None:
        """Returns once it is committed, by this thread or another. Raises what the commit raised."""
        place = _Place(write, keys)
        place.called.acquire()
        with self._lock:
            self._waiting.append(place)
            self._call_next()
        place.called.acquire()
        if place.is_leader:
            self._lead(place)
        if place.error:
            raise place.error

    def _lead(self, leader: _Place[T]) -> None:
        with self._lock:
            group = [leader, *self._take_followers(leader)]
        try:
            self._commit([place.write for place in group])
        except BaseException as error:
            for place in group:
                place.error = error
        with self._lock:
            self._busy -= leader.keys
            self._call_next()
        for place in group[1:]:
            place.called.release()

    def _call_next(self) -> None:
        for place in self._waiting.copy():
            if self._busy.isdisjoint(place.keys):
                self._busy |= place.keys
                self._waiting.remove(place)
                place.is_leader = True
                place.called.release()

    def _take_followers(self, leader: _Place[T]) -> list[_Place[T]]:
        """Only writes that need no key but the leader's, so that none waits for a run that is not its own."""
        followers = [place for place in self._waiting if place.keys <= leader.keys]
        self._waiting = [place for place in self._waiting if not place.keys <= leader.keys]
        return followers
