"""`otel-bridge runs`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from otel_bridge.cli.run_choice import RunLocation, console, plain_line, print_json, source_options
from otel_bridge.cli.run_filters import filter_options, take_filter, tell_unjudged, unjudged_option
from otel_bridge.display.figures import counted
from otel_bridge.questions.summary import Summary

if TYPE_CHECKING:
    from otel_bridge.query.run_set import RunSet


@click.command("runs")
@source_options
@filter_options
@unjudged_option
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="The most runs to list.")
@click.option("--count", is_flag=True, help="Only count the runs.")
def command(as_json: bool, limit: int, count: bool, **options: Any) -> None:
    """List runs, newest first.

    It reads FILES if there are any: OTLP, or evidence documents. With no option, it reads your own store and those of
    local Targets.

    Filters may be repeated. Of several values one will do, but every flag must hold, and every key among the labels.
    """
    from otel_bridge.query.run_set import RunSet

    wanted = take_filter(options)
    with RunLocation(**options).opened() as sources:
        runs = RunSet(sources, wanted)
        if count:
            _print_count(runs, as_json)
            return
        found, unjudged = list(runs.summaries(limit + 1)), runs.count_unjudged()
        if as_json:
            print_json({"runs": found[:limit], "has_more": len(found) > limit, "unjudged": unjudged})
        elif found:
            _print_list(found[:limit])
        else:
            click.echo(_why_none(runs, RunSet(sources, wanted.loosened())), err=True)
        if len(found) > limit:
            click.echo(f"These are the newest {limit}. Raise --limit for more.", err=True)
        if unjudged or not as_json:
            tell_unjudged(wanted, unjudged)


def _print_count(runs: "RunSet", as_json: bool) -> None:
    totals = runs.totals()
    if as_json:
        print_json(asdict(totals))
    else:
        click.echo(totals.unjudged if runs.wanted.unjudged else totals.matched)
        tell_unjudged(runs.wanted, totals.unjudged)


def _print_list(summaries: list[Summary]) -> None:
    from otel_bridge.terminal import print_runs

    print_runs(console(), summaries)
    if "places" in summaries[0]:
        click.echo("\nFound in:")
    for summary in summaries:
        if places := [f"{place['name']} ({place['type']} {place['sequence']})" for place in summary.get("places", ())]:
            click.echo(f"{summary['run_id']}  {plain_line(', '.join(places))}")


def _why_none(runs: "RunSet", loosely: "RunSet") -> str:
    if not runs.wanted.given:
        return "No runs yet."
    if runs.wanted.unjudged or loosely.wanted == runs.wanted or not (near := loosely.totals().matched):
        return "No runs match."
    return f"No runs match. With part of a name, as in '*name*', {counted(near, 'run')} would."
