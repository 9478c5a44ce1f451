"""`otel-bridge backup`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from otel_bridge.cli.options import config_option, data_dir_option, plain_errors, target_option
from otel_bridge.cli.run_choice import RunLocation, which_of


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@config_option
@data_dir_option
@target_option
def command(folder: Path, **place: Any) -> None:
    """Copy a SQLite store into FOLDER, which then works as a --data-dir. The bridge may be running.

    With no option, it takes the store that holds what 'runs' lists, and asks which if there are several.
    """
    from otel_bridge.store import Store

    with plain_errors(), ExitStack() as opened:
        locations = RunLocation(**place).stores()
        stores = {location: opened.enter_context(Store(location, read_only=True)) for location in locations}
        if len(locations) > 1:
            locations = [location for location, store in stores.items() if store.list_runs(limit=1).runs] or locations[
                :1
            ]
        if len(locations) > 1:
            raise which_of(locations, "There are runs")
        stores[locations[0]].back_up(folder)
    click.echo(f"Backed up to {folder}.")
