"""`otel-bridge runs`."""

from typing import Any

import click

from otel_bridge.cli.run_choice import RunLocation, console, print_json, source_options
from otel_bridge.cli.run_filters import filter_options, take_filter


@click.command("runs")
@source_options
@filter_options
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="The most runs to list.")
def command(as_json: bool, limit: int, **options: Any) -> None:
    """List runs, newest first.

    It reads OTLP FILES if there are any. With no option, it reads your own store and those of local Targets.
    """
    from otel_bridge.query.sources import newest_runs
    from otel_bridge.store import RunFilter

    wanted = take_filter(options)
    with RunLocation(**options).opened() as sources:
        found = newest_runs(sources, limit + 1, wanted)
        summaries = [summary for _, summary in found[:limit]]
        if as_json:
            print_json({"runs": summaries, "has_more": len(found) > limit})
        elif summaries:
            from otel_bridge.terminal import print_runs

            print_runs(console(), summaries)
        else:
            click.echo("No runs yet." if wanted == RunFilter() else "No runs match.", err=True)
        if len(found) > limit:
            click.echo(f"These are the newest {limit}. Raise --limit for more.", err=True)
