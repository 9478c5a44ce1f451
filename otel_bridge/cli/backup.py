"""`otel-bridge backup`."""

from pathlib import Path
from typing import Any

import click

from otel_bridge.cli.options import config_option, data_dir_option, plain_errors, target_option
from otel_bridge.cli.run_choice import RunLocation


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@config_option
@data_dir_option
@target_option
def command(folder: Path, **place: Any) -> None:
    """Copy the SQLite store into FOLDER, which then works as a --data-dir. The bridge may be running."""
    from otel_bridge.store import Store
    from otel_bridge.store.database import FILE_NAME

    with plain_errors(), Store(RunLocation(**place).stores()[0]) as store:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        store.database.back_up(folder / FILE_NAME)
    click.echo(f"Backed up to {folder}.")
