"""`otel-bridge delete`."""

from contextlib import ExitStack
from typing import Any

import click

from otel_bridge.cli.options import config_option, data_dir_option, plain_errors, target_option
from otel_bridge.cli.run_choice import RunLocation, which_of


@click.command("delete")
@click.argument("run_ids", metavar="RUN...", nargs=-1, required=True)
@config_option
@data_dir_option
@target_option
def command(run_ids: tuple[str, ...], **place: Any) -> None:
    """Delete runs, for good. The bridge may be running.

    With no option, it looks in your own store and in those of local Targets, as 'runs' does.
    """
    from otel_bridge.query.sources import StoreSource
    from otel_bridge.store import Store

    unknown = []
    with plain_errors(), ExitStack() as opened:
        stores = {location: opened.enter_context(Store(location)) for location in RunLocation(**place).stores()}
        holders = {
            run_id: [location for location, store in stores.items() if StoreSource(store, location).has(run_id)]
            for run_id in run_ids
        }
        # Nothing is deleted while there is doubt.
        for run_id, locations in holders.items():
            if len(locations) > 1:
                raise which_of(locations, f"There is a {run_id!a}")
        for run_id, locations in holders.items():
            if locations and stores[locations[0]].delete(run_id):
                click.echo(f"Deleted {run_id}.")
            else:
                unknown.append(run_id)
    if unknown:
        raise click.ClickException(f"no such run: {', '.join(map(ascii, unknown))}")
