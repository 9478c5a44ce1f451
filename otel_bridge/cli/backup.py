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

    with plain_errors(), Store(RunLocation(**place).stores()[0]) as store:
        store.back_up(folder)
    click.echo(f"Backed up to {folder}.")
