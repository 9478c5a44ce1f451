"""The `file` exporter: one file for each sealed run, written again if a secret is later masked in it."""

from pathlib import Path

from otel_bridge.private_files import write_private_file
from otel_bridge.store import Store

_PAUSE_SECONDS = 0.5


def export_documents(store: Store, directory: Path) -> float:
    store.export_sealed(lambda run_id, document: write_private_file(directory / f"{run_id}.json", document + b"\n"))
    return _PAUSE_SECONDS
