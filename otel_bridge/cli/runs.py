"""`otel-bridge runs`."""

from typing import TYPE_CHECKING, Any

import click

from otel_bridge.cli.run_choice import RunLocation, console, print_json, source_options

if TYPE_CHECKING:
    from otel_bridge.store import RunFilter

_FILTERS = ("status", "case_id", "emitter", "tool", "since", "until")


@click.command("runs")
@source_options
@click.option("--status", type=click.Choice(["captured", "partial", "missing", "unknown"]), help="Capture status.")
@click.option("--case", "case_id", metavar="ID", help="Only runs of this case.")
@click.option("--emitter", metavar="NAME", help="Only runs with this emitter, named as in the report.")
@click.option("--tool", metavar="NAME", help="Only runs that called this tool.")
@click.option("--since", metavar="TIME", help="Only runs that started then or later: 2027-01-31, 2027-01-31T09:00.")
@click.option("--until", metavar="TIME", help="Only runs that started before then. Times are UTC by default.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="The most runs to list.")
def command(as_json: bool, limit: int, **options: Any) -> None:
    """List runs, newest first.

    It reads OTLP FILES if there are any. With no option, it reads your own store and those of local Targets.
    """
    from otel_bridge.query.sources import newest_runs
    from otel_bridge.store import RunFilter

    wanted = _filter_of({name: value for name in _FILTERS if (value := options.pop(name)) is not None})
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


def _filter_of(given: dict[str, str]) -> "RunFilter":
    from otel_bridge.store import RunFilter

    if given.keys().isdisjoint(("since", "until")):
        return RunFilter(**given)
    # Times are read as the API reads them, by a library that takes long to load.
    from pydantic import ValidationError

    from otel_bridge.api.queries import RunsQuery

    try:
        return RunsQuery.model_validate(given).filter
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.BadParameter(fault["msg"], param_hint=f"--{fault['loc'][0]}") from None
