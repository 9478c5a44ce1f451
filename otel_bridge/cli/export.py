"""`otel-bridge export`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otel_bridge.cli.run_choice import RunLocation, location_options
from otel_bridge.cli.run_filters import filter_options, take_filter, tell_unjudged, unjudged_option
from otel_bridge.export.formats import FORMATS
from otel_bridge.private_files import make_private_folder, write_private_file

if TYPE_CHECKING:
    from otel_bridge.query.run_set import RunSet
    from otel_bridge.questions.run_evidence import Evidence

_STANDARD_OUTPUT = Path("-")


@click.command("export")
@location_options
@click.option("--format", "format_name", type=click.Choice(list(FORMATS)), default="evidence", show_default=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, path_type=Path),
    default=_STANDARD_OUTPUT,
    help="A file, or for atif a folder. Default: standard output.",
)
@filter_options
@unjudged_option
def command(format_name: str, output: Path, **options: Any) -> None:
    """Write the runs that `runs` would list, for a judge.

    \b
    evidence  one target-evidence-v1 document a line
    messages  one chat transcript a line, for a model judge
    atif      a file a run, for Harbor, Docent and Inspect Scout
    csv       a row an event
    """
    from otel_bridge.query.run_set import RunSet

    form, wanted = FORMATS[format_name], take_filter(options)
    if form.is_folder and output == _STANDARD_OUTPUT:
        raise click.UsageError(f"{format_name} has a file for each run. Name their folder with -o.")
    with RunLocation(**options).opened() as sources:
        runs = _with_progress(RunSet(sources, wanted))
        if form.is_folder:
            make_private_folder(output)
            for evidence in runs:
                write_private_file(output / f"{evidence.run_id}{form.suffix}", form.encode(evidence))
        elif output == _STANDARD_OUTPUT:
            sys.stdout.buffer.writelines(form.stream(runs))
        else:
            write_private_file(output, form.stream(runs))


def _with_progress(runs: "RunSet") -> Iterator["Evidence"]:
    from otel_bridge.display.figures import counted

    count = with_gaps = 0
    # It draws only on a terminal.
    with click.progressbar(iter(runs), show_pos=True, file=sys.stderr) as found:
        for evidence in found:
            yield evidence
            count, with_gaps = count + 1, with_gaps + bool(evidence.gaps)
    click.echo(f"Exported {counted(count, 'run')}, {with_gaps:,} with gaps.", err=True)
    tell_unjudged(runs.wanted, runs.count_unjudged())
