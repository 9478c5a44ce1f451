"""`otel-bridge compare`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from otel_bridge.cli.run_choice import RunLocation, plain_line, print_json, source_options
from otel_bridge.cli.run_filters import filter_options, take_filter
from otel_bridge.display.figures import counted
from otel_bridge.display.visible_text import as_text

if TYPE_CHECKING:
    from otel_bridge.query.suites import CaseComparison, PartingCall, SuiteComparison

_SHOWN_CHARS = 200
_PLACE = click.Path(exists=True, path_type=Path)


@click.command("compare")
@source_options
@click.option("--left", multiple=True, metavar="KEY=VALUE", help="What chooses the left suite. May be repeated.")
@click.option("--right", multiple=True, metavar="KEY=VALUE", help="What chooses the right suite.")
@click.option("--left-from", type=_PLACE, help="Read the left suite from this file or folder.")
@click.option("--right-from", type=_PLACE, help="Read the right suite from this file or folder.")
@click.option("--by", metavar="KEY", help="Pair runs by this label, in place of their case.")
@filter_options
def command(as_json: bool, by: str | None, **options: Any) -> None:
    """Compare two suites case by case: which cases made other calls, and where each first parts.

    \b
      otel-bridge compare --left model=small --right model=large

    KEY is a label's, or one of model, agent, run, emitter, status, since and until. The filters apply to both suites.
    """
    from otel_bridge.query.run_set import RunSet

    sides = {side: (options.pop(side), options.pop(f"{side}_from")) for side in ("left", "right")}
    wanted = take_filter(options)
    common = RunLocation(**options)
    with ExitStack() as stack:
        suites, opened = [], {}
        for side, (selectors, path) in sides.items():
            if not (selectors or path):
                raise click.UsageError(f"Choose the {side} suite, with --{side} or --{side}-from.")
            if path not in opened:
                place = RunLocation((path,), config_file=common.config_file) if path else common
                opened[path] = stack.enter_context(place.opened())
            suites.append(RunSet(opened[path], wanted).selecting(selectors))
            if not suites[-1].newest(1):
                raise click.ClickException(
                    f"No run is in the {side} suite. 'otel-bridge runs --json' shows the labels."
                )
        comparison = suites[0].compare(suites[1], by=by)
        if as_json:
            print_json(msgspec.to_builtins(comparison))
        else:
            _print_comparison(comparison)


def _print_comparison(comparison: "SuiteComparison") -> None:
    from otel_bridge.query.suites import OUTCOME_MEANINGS

    for outcome, meaning in OUTCOME_MEANINGS.items():
        if count := comparison.counts[outcome]:
            click.secho(f"{outcome}: {counted(count, 'case')}. {meaning}", bold=True)
        for case in comparison.cases:
            if case.outcome == outcome != "same":
                _print_case(case)
    if comparison.without_case:
        click.echo(f"{counted(comparison.without_case, 'run')} named no case. --by pairs runs by a label.", err=True)
    if comparison.unjudged:
        click.echo(f"{counted(comparison.unjudged, 'run')} could not be judged by the filters.", err=True)


def _print_case(case: "CaseComparison") -> None:
    counts = len(case.left_runs), len(case.right_runs)
    click.echo(f"  {plain_line(case.name)}" + (" ({} left, {} right)".format(*counts) if max(counts) > 1 else ""))
    if parting := case.parting:
        width = max(len(parting.left_run), len(parting.right_run))
        for run_id, call in ((parting.left_run, parting.left), (parting.right_run, parting.right)):
            click.echo(f"    {run_id:<{width}}  {_described(call)}")


def _described(call: "PartingCall | None") -> str:
    if not call:
        return "no such call"
    text = f"{call.name} {as_text(call.arguments)}"
    return f"event {call.sequence}: {plain_line(text[:_SHOWN_CHARS])}{'...' if text[_SHOWN_CHARS:] else ''}"
