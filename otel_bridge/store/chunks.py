"""The stored form of steps.

Each trace has a table of its distinct items, in order of arrival. A chunk adds the items that are new to that
table, and its steps refer to the table by ranges. So a history that every call repeats is stored once.
A chunk's body is zstd over MessagePack: [new items, steps without their items, each step's ranges, the table's size].
"""

import re
from hashlib import sha256
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from otel_bridge.processors.masking.masker import sweep_item, sweep_labels
from otel_bridge.processors.model.steps import Item, Step
from otel_bridge.redaction import Sweeper
from otel_bridge.store.blobs import DamagedRowError, compress, decoded

DIGEST_BYTES = 16
_each_digest = re.compile(b".{%d}" % DIGEST_BYTES, re.DOTALL).findall


class _Body(msgspec.Struct, array_like=True, gc=False):
    items: list[Item]
    steps: list[Step]
    # For each step: nothing, or the start and stop of each range of its system, input, output and perhaps details.
    ranges: list[list[list[int]]]
    # Where its items start in the table. Release 0.1.0 didn't say.
    start: int | None = None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Body).decode


class Chunk(NamedTuple):
    # Equal for a retry of the same export.
    checksum: bytes
    # Of the new items as they were before any sweep, so that they are known when they come again.
    digests: bytes
    body: bytes


class ItemPlaces:
    """Where each item of a trace is in its table, by digest. It only grows, so it may be read while it does."""

    def __init__(self) -> None:
        self.by_digest: dict[bytes, int] = {}
        self.size = 0

    def add(self, digests: bytes) -> None:
        each = _each_digest(digests)
        self.by_digest.update(zip(each, count(self.size)))
        self.size += len(each)


class Packer:
    """Makes a chunk of steps. If their trace's table grows meanwhile it can do so again, and sweeps nothing twice."""

    def __init__(self, steps: list[Step], sweeper: Sweeper | None = None) -> None:
        self._sweeper = sweeper if sweeper and sweeper.masks else None
        self._steps = [sweep_labels(step, self._sweeper) for step in steps] if self._sweeper else steps
        self._swept: dict[bytes, Item] = {}
        self._latest: tuple[ItemPlaces, int, Chunk] | None = None

    def chunk(self, table: ItemPlaces) -> Chunk:
        """The chunk that comes next in the table's trace."""
        size = table.size
        if self._latest:
            packed_for, size_then, chunk = self._latest
            if size == size_then and (packed_for is table or not size):
                return chunk
        self._latest = table, size, self._pack(table.by_digest, size)
        return self._latest[2]

    def _pack(self, table: dict[bytes, int], size: int) -> Chunk:
        places: dict[Item, int] = {}
        new: dict[bytes, Item | msgspec.Raw] = {}

        def ranges_of(items: tuple[Item, ...], ranges: list[int]) -> list[int]:
            for item in items:
                if (place := places.get(item)) is None:
                    digest = sha256(encoded := _encode(item)).digest()[:DIGEST_BYTES]
                    if (place := table.get(digest, size)) >= size:
                        place = size + len(new)
                        new[digest] = self._swept_item(item, digest) if self._sweeper else msgspec.Raw(encoded)
                    places[item] = place
                if ranges and ranges[-1] == place:
                    ranges[-1] = place + 1
                else:
                    ranges += (place, place + 1)
            return ranges

        bare: list[Step] = []
        ranges: list[list[list[int]]] = []
        latest: tuple[tuple[Item, ...], list[int]] = (), []
        for step in self._steps:
            if step.output or step.input or step.system or step.details:
                of_system, of_input = ranges_of(step.system, []) if step.system else [], []
                if step.input:
                    # An input mostly starts with the one before.
                    known, of_known = latest if step.input[: len(latest[0])] == latest[0] else ((), [])
                    of_input = ranges_of(step.input[len(known) :], of_known.copy())
                    latest = step.input, of_input
                ranges.append([of_system, of_input, ranges_of(step.output, [])])
                if step.details:
                    ranges[-1].append(ranges_of(step.details, []))
                bare.append(copy := replace(step))
                copy.system = copy.input = copy.output = copy.details = ()
            else:
                ranges.append([])
                bare.append(step)
        steps_bytes, ranges_bytes = _encode(bare), _encode(ranges)
        body = compress(_encode((list(new.values()), msgspec.Raw(steps_bytes), msgspec.Raw(ranges_bytes), size)))
        return Chunk(sha256(steps_bytes + ranges_bytes).digest()[:DIGEST_BYTES], b"".join(new), body)

    def _swept_item(self, item: Item, digest: bytes) -> Item:
        if self._sweeper and digest not in self._swept:
            self._swept[digest] = sweep_item(item, self._sweeper)
        return self._swept[digest]


class Unpacker:
    """Reads one trace's chunks, in order. A damaged one costs its steps, and its items wherever they recur."""

    def __init__(self, sweeper: Sweeper | None = None) -> None:
        self._sweeper = sweeper if sweeper and sweeper.masks else None
        # None stands for a lost item.
        self._table: list[Item | None] = []
        self.damaged = 0

    def copy(self) -> "Unpacker":
        other = Unpacker(self._sweeper)
        other._table, other.damaged = self._table.copy(), self.damaged
        return other

    def steps(self, body: bytes, digests_length: int) -> list[Step] | None:
        """None if the chunk is damaged."""
        try:
            chunk = decoded(body, _decode)
        except DamagedRowError:
            self.damaged += 1
            self._table += [None] * (digests_length // DIGEST_BYTES)
            return None
        if chunk.start not in (None, len(self._table)):
            # A row is gone, or its writer counted from a damaged one. No earlier place can be trusted now.
            self.damaged += 1
            self._table = [None] * (chunk.start or 0)
        if self._sweeper:
            chunk = _swept(chunk, self._sweeper)
        self._table += chunk.items
        for step, ranges in zip(chunk.steps, chunk.ranges, strict=False):
            if ranges:
                step.system, step.input, step.output, *details = map(self._items_in, ranges)
                step.details = details[0] if details else ()
        return chunk.steps

    def _items_in(self, ranges: list[int]) -> tuple[Item, ...]:
        if not ranges:
            return ()
        items = self._table[ranges[0] : ranges[1]]
        for at in range(2, len(ranges), 2):
            items += self._table[ranges[at] : ranges[at + 1]]
        return tuple(filter(None, items)) if self.damaged else tuple(items)  # type: ignore[arg-type]


def sweep(body: bytes, sweeper: Sweeper) -> bytes | None:
    """The body without bare copies of secrets; None if it holds none. Raises DamagedRowError."""
    chunk = decoded(body, _decode)
    swept = _swept(chunk, sweeper)
    return None if swept == chunk else compress(_encode(swept))


def _swept(chunk: _Body, sweeper: Sweeper) -> _Body:
    items = [sweep_item(item, sweeper) for item in chunk.items]
    return _Body(items, [sweep_labels(step, sweeper) for step in chunk.steps], chunk.ranges, chunk.start)
