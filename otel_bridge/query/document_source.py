"""Reads evidence documents back: one, a list of them, or one after another as in JSON Lines."""

import codecs
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count

import msgspec

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.query.document_report import report_of
from otel_bridge.query.sources import Object, ScannedSource, no_evidence
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.run_filter import RunFilter
from otel_bridge.questions.summary import Summary, summarise
from otel_bridge.store.blobs import compress, decompress

# Any of its keys may come first, since tools sort them.
_KEYS = "schema_version|run_id|case_id|assurance_level|observed_channels|started_at|finished_at|events"
_DOCUMENT_START = re.compile(rf'\s*(?:\[\s*)?\{{\s*"(?:{_KEYS})"')
_BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff,\[\]]*")
_HEAD_BYTES = 4096


def holds_documents(reader: io.BufferedReader) -> bool:
    head = reader.peek()[:_HEAD_BYTES]
    return bool(_DOCUMENT_START.match(head.decode(_encoding_of(head), "replace")))


def _encoding_of(head: bytes) -> str:
    """PowerShell's `>` saves UTF-16."""
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


class DocumentSource(ScannedSource):
    """It keeps each document compressed, and its summary."""

    name = "these documents"
    keeps_uncut_events = False

    def __init__(self) -> None:
        self._runs: dict[str, tuple[Summary, bytes]] = {}

    def add(self, reader: io.BufferedReader) -> list[str]:
        """Returns what could not be read. The rest is kept."""
        lines = io.TextIOWrapper(reader, _encoding_of(reader.peek()), errors="surrogateescape")
        try:
            return [f"{place}: {fault}" for place, text in _texts(lines) if (fault := self._add(text))]
        except UnicodeError:
            return ["it is not UTF-8 or UTF-16 text"]

    def _add(self, text: str) -> str:
        from otel_bridge.processors.model.evidence import faults_of

        # A byte that is no UTF-8 is given back, for the check to name.
        if faults := faults_of(content := text.encode(errors="surrogateescape")):
            return f"it is no target-evidence-v1 document ({faults[0]})"
        document = msgspec.json.decode(content)
        if (run_id := document["run_id"]) not in self._runs:
            self._runs[run_id] = summarise(Evidence(document, report_of(document))), compress(content)
        elif self._document(run_id) != document:
            return f"another document of {run_id} came before it, and is the one that is used"
        return ""

    def summaries(self, wanted: RunFilter, page_size: int = 0) -> Iterator[Summary]:
        if wanted.label_tests or wanted.emitter:
            raise ValueError("Evidence documents have no labels or emitters. Ask the store that they came from.")
        return super().summaries(wanted, page_size)

    def _summaries(self) -> Iterable[Summary]:
        summaries = (summary for summary, _ in self._runs.values())
        return sorted(summaries, key=lambda summary: summary["started_at"], reverse=True)

    def _document(self, run_id: str) -> Object:
        if run_id not in self._runs:
            raise no_evidence(run_id, self)
        return msgspec.json.decode(decompress(self._runs[run_id][1]), type=dict[str, Json])

    def has(self, run_id: str) -> bool:
        return run_id in self._runs

    def read(self, run_id: str) -> tuple[Object, Object]:
        return (document := self._document(run_id)), report_of(document)

    def events(self, run_id: str) -> list[Object]:
        events: list[Object] = self._document(run_id)["events"]
        return events

    def fingerprints(self, value: str) -> Collection[str]:
        return ()


def _texts(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each document's JSON, with its place. With one on each line, a bad line costs that one alone."""
    stripped = ((number, line.lstrip("\ufeff").strip()) for number, line in enumerate(lines, 1))
    filled = ((number, line) for number, line in stripped if line)
    first = next(filled)
    if first[1].startswith("{") and '"events"' in first[1] and not first[1].endswith(("[", "{")):
        yield from ((f"line {number}", line) for number, line in chain([first], filled))
        return
    text, end = "\n".join(line for _, line in chain([first], filled)), 0
    for number in count(1):
        between = _BETWEEN_DOCUMENTS.match(text, end)
        if (start := between.end() if between else end) == len(text):
            return
        try:
            end = json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)
        yield f"document {number}", text[start:end]
