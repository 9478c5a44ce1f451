"""The stored form of steps.

Each trace has a table of its distinct items, in order of arrival. A chunk adds the items that are new to that
table, and its steps refer to the table by ranges. So a history that every call repeats is stored once.
A chunk's body is zstd over MessagePack: [new items, steps without their items, each step's ranges].
"""

import threading
from collections.abc import Iterable
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

import msgspec
import zstandard
from msgspec.structs import replace

from otel_bridge.processors.masking.masker import sweep_item, sweep_labels
from otel_bridge.processors.model.steps import Item, Step
from otel_bridge.redaction import Sweeper

DIGEST_BYTES = 16

# For each step: nothing, or the start and stop of each range of its system, input and output; then of any details.
_Ranges = list[list[int]]
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[list[Item], list[Step], list[_Ranges]]).decode


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


zstd = _Codecs()


class Chunk(NamedTuple):
    # Equal for a retry of the same export.
    checksum: bytes
    # Of the new items as they were before any sweep, so that they are known when they come again.
    digests: bytes
    body: bytes


def pack(steps: list[Step], held: bytes, sweeper: Sweeper | None) -> Chunk:
    """`held` is the digests of the trace's earlier chunks, joined in order."""
    table = {held[at : at + DIGEST_BYTES]: at // DIGEST_BYTES for at in range(0, len(held), DIGEST_BYTES)}
    places: dict[Item, int] = {}
    new: dict[bytes, Item] = {}

    def ranges_of(items: tuple[Item, ...], ranges: list[int]) -> list[int]:
        for item in items:
            if (place := places.get(item)) is None:
                digest = sha256(_encode(item)).digest()[:DIGEST_BYTES]
                if (place := table.get(digest)) is None:
                    place, new[digest] = len(table) + len(new), item
                places[item] = place
            if ranges and ranges[-1] == place:
                ranges[-1] = place + 1
            else:
                ranges += (place, place + 1)
        return ranges

    bare: list[Step] = []
    ranges: list[_Ranges] = []
    latest: tuple[tuple[Item, ...], list[int]] = (), []
    for step in steps:
        if step.output or step.input or step.system or step.details:
            of_system = ranges_of(step.system, [])
            # An input mostly starts with the one before.
            known, of_known = latest if step.input[: len(latest[0])] == latest[0] else ((), [])
            of_input = ranges_of(step.input[len(known) :], of_known.copy())
            latest = (step.input, of_input) if step.input else latest
            ranges.append([of_system, of_input, ranges_of(step.output, [])])
            if step.details:
                ranges[-1].append(ranges_of(step.details, []))
            bare.append(replace(step, system=(), input=(), output=(), details=()))
        else:
            ranges.append([])
            bare.append(step)
    items = list(new.values())
    if sweeper:
        items, bare = _swept(items, bare, sweeper)
    steps_bytes, ranges_bytes = _encode(bare), _encode(ranges)
    body = zstd.compress(_encode((items, msgspec.Raw(steps_bytes), msgspec.Raw(ranges_bytes))))
    return Chunk(sha256(steps_bytes + ranges_bytes).digest()[:DIGEST_BYTES], b"".join(new), body)


def unpack(bodies: Iterable[bytes]) -> list[Step]:
    """The steps of one trace, from its chunks in order."""
    return list(chain.from_iterable(unpack_each(bodies)))


def unpack_each(bodies: Iterable[bytes]) -> list[list[Step]]:
    table: list[Item] = []
    steps: list[list[Step]] = []

    def items_in(ranges: list[int]) -> tuple[Item, ...]:
        if len(ranges) <= 2:
            return tuple(table[ranges[0] : ranges[1]]) if ranges else ()
        items: list[Item] = []
        for start, stop in zip(ranges[::2], ranges[1::2], strict=True):
            items += table[start:stop]
        return tuple(items)

    for body in bodies:
        new, bare, all_ranges = _decode(zstd.decompress(body))
        table += new
        for step, ranges in zip(bare, all_ranges, strict=True):
            if ranges:
                step.system, step.input, step.output, *details = map(items_in, ranges)
                step.details = details[0] if details else ()
        steps.append(bare)
    return steps


def sweep(body: bytes, sweeper: Sweeper) -> bytes | None:
    """The body without bare copies of secrets; None if it holds none."""
    items, steps, ranges = _decode(zstd.decompress(body))
    swept = _swept(items, steps, sweeper)
    return None if swept == (items, steps) else zstd.compress(_encode((*swept, ranges)))


def _swept(items: list[Item], steps: list[Step], sweeper: Sweeper) -> tuple[list[Item], list[Step]]:
    return [sweep_item(item, sweeper) for item in items], [sweep_labels(step, sweeper) for step in steps]
