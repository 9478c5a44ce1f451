"""`otel-bridge delete`."""

from typing import Any

import click

from otel_bridge.cli.options import config_option, data_dir_option, plain_errors, target_option
from otel_bridge.cli.run_choice import RunLocation


@click.command("delete")
@click.argument("run_ids", metavar="RUN...", nargs=-1, required=True)
@config_option
@data_dir_option
@target_option
def command(run_ids: tuple[str, ...], **place: Any) -> None:
    """Delete runs from the store, for good. The bridge may be running."""
    from otel_bridge.store import Store

    with plain_errors(), Store(RunLocation(**place).stores()[0]) as store:
        unknown = [run_id for run_id in run_ids if not store.delete(run_id)]
    for run_id in run_ids:
        if run_id not in unknown:
            click.echo(f"Deleted {run_id}.")
    if unknown:
        raise click.ClickException(f"no such run: {', '.join(map(ascii, unknown))}")
