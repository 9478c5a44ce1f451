"""The `file` exporter: one file for each sealed run, written again if a secret is later masked in it."""

import os
import tempfile
from functools import partial
from pathlib import Path

from otel_bridge.store import Store, sealing

_AT_ONCE = 20


def export_documents(store: Store, directory: Path) -> float:
    while True:
        with store.database.read() as connection:
            if not sealing.unexported(connection, 1):
                return 0.5
        with store.database.write() as connection:
            sealing.export_sealed(connection, partial(_write, directory), _AT_ONCE)


def _write(directory: Path, run_id: str, document: bytes) -> None:
    """A reader sees the whole file or none."""
    with tempfile.TemporaryDirectory(dir=directory, prefix=".draft-") as drafts:
        with open(draft := Path(drafts, "document"), "wb", opener=partial(os.open, mode=0o600)) as file:
            file.write(document + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(directory / f"{run_id}.json")
