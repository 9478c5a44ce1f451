"""Looks into a store as someone with its files could."""

import re
from pathlib import Path

import zstandard

_TABLES = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
    "postgresql+psycopg": "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
}


def _with_frames(data):
    """The bytes, and whatever each zstd frame in them gives before it breaks off."""
    yield data
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        try:
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])
        except zstandard.ZstdError:
            continue


def everything_stored(store, location):
    """What `rows_and_files` finds once the store has finished its sweeps."""
    store.settle()
    return rows_and_files(store, location)


def rows_and_files(store, location):
    """Every row unpacked; and for SQLite, every frame in its files, also in free pages and the log."""
    with store.database.read() as connection:
        tables = connection.column(_TABLES[store.database.dialect])
        cells = [cell for table in tables for row in connection.rows(f"SELECT * FROM {table}") for cell in row]
    found = [cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells]
    if isinstance(location, Path):
        found += [path.read_bytes() for path in location.glob("*.db*")]
    return b"\n".join(part for data in found for part in _with_frames(data))
