"""Runs from OTLP files, with no server and no store."""

import secrets
from collections.abc import Iterator
from typing import IO

from otel_bridge.otlp import Export, UndecodableError, decode
from otel_bridge.otlp.files import read_exports
from otel_bridge.processors.assembled_run import Run, split_runs
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.processors.masking.masker import sweep_steps
from otel_bridge.processors.masking.scope import Scopes
from otel_bridge.processors.model.steps import Step
from otel_bridge.redaction import RedactionSettings, Redactor, Secret, Sweeper


class Conversion:
    """Add every file, then take the runs. Unless a key is given, fingerprints are under a new one."""

    def __init__(
        self,
        settings: RedactionSettings | None = None,
        run_id: str | None = None,
        case_id: str | None = None,
        *,
        key: bytes | None = None,
    ) -> None:
        """`run_id` and `case_id` count as an export's headers do."""
        self.redactor = Redactor(settings, key=key or secrets.token_bytes(32))
        self._reader = BatchReader(self.redactor)
        self._headers = run_id, case_id
        self._traces: dict[str, list[Step]] = {}
        self._scopes = Scopes()

    def add(self, stream: IO[bytes]) -> list[str]:
        """Returns what could not be read. The rest is kept."""
        faults = []
        for place, export in read_exports(stream):
            try:
                if isinstance(export, UndecodableError):
                    raise export
                self.add_export(export)
            except UndecodableError as error:
                faults.append(f"{place}: {error}" if place else str(error))
        return faults

    def add_export(self, export: Export) -> None:
        """Raises UndecodableError."""
        for batch in self._reader.read(decode(Export(export.signal, export.body, export.is_json, *self._headers))):
            self._traces.setdefault(batch.key, []).extend(batch.steps)
            self._scopes.add(batch.key, batch.steps, batch.learned)

    def runs(self) -> Iterator[Run]:
        """In order of their start."""
        runs, strays = split_runs(self._traces.values())
        starts = {run_id: min(step.start_ns or step.end_ns for step in steps) for run_id, steps in runs.items()}
        sweepers: dict[frozenset[Secret], Sweeper] = {}
        for run_id in sorted(runs, key=lambda run_id: (starts[run_id], run_id)):
            steps, of_others, sweeper = runs[run_id], strays.get(run_id, []), None
            if known := self._scopes.secrets_of(run_id):
                sweeper = sweepers.get(known) or sweepers.setdefault(known, Sweeper(self.redactor.key, known))
                steps, of_others = sweep_steps(steps, sweeper), sweep_steps(of_others, sweeper)
            yield Run(run_id, steps, strays=of_others, sweeper=sweeper)
