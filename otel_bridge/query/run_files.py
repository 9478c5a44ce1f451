"""Runs from files of either kind: OTLP, and evidence documents."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from otel_bridge.otlp.files import Uncompressed
from otel_bridge.query.conversion import Conversion
from otel_bridge.query.document_source import DocumentSource, holds_documents
from otel_bridge.query.sources import FileSource, Source

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb"}
_BUFFER_BYTES = 1 << 16


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """In place of a folder, its files that are named as JSON or protobuf. Raises ValueError if it has none."""
    for path in paths:
        if not path.is_dir():
            yield path
        elif files := sorted(filter(_may_hold_runs, path.iterdir())):
            yield from files
        else:
            raise ValueError(f"{path} holds no store, and no file whose name ends in {', '.join(sorted(_SUFFIXES))}.")


def _may_hold_runs(path: Path) -> bool:
    is_named_so = not _SUFFIXES.isdisjoint(suffix.lower() for suffix in path.suffixes[-2:])
    return is_named_so and not path.name.startswith(".") and path.is_file()


class RunFiles:
    """Add every file, then take the sources."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion, self._documents = conversion, DocumentSource()
        self._has_documents = self._has_otlp = False

    def add(self, stream: IO[bytes]) -> list[str]:
        """Returns what could not be read. The rest is kept."""
        content = Uncompressed(stream)
        reader: io.BufferedReader[Any] = io.BufferedReader(content, _BUFFER_BYTES)
        if holds_documents(reader):
            self._has_documents, faults = True, self._documents.add(reader)
        else:
            self._has_otlp, faults = True, self._conversion.add(reader)
        return [*faults, str(content.fault)] if content.fault else faults

    def sources(self) -> list[Source]:
        otlp = [FileSource(self._conversion.runs(), self._conversion.redactor.key)] if self._has_otlp else []
        return [*otlp, self._documents] if self._has_documents else [*otlp]
