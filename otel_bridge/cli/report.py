"""`otel-bridge report`."""

import os
from pathlib import Path
from typing import Any

import click

from otel_bridge.cli.run_choice import console, opened_run, print_json, source_options


@click.command("report")
@click.argument("run")
@source_options
@click.option(
    "--require",
    "required",
    type=click.Choice(["captured", "ended", "no-gaps"]),
    multiple=True,
    help="Exit with status 1 unless this holds. May be repeated.",
)
@click.option(
    "--html",
    "html_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the inspector's view of the run, as one self-contained file.",
)
def command(run: str, as_json: bool, required: tuple[str, ...], html_file: Path | None, **options: Any) -> None:
    """Say what was captured of a run, what was not, and how to fix that.

    RUN is a run id, or 'latest'. It may be left out before OTLP FILES that hold one run.
    """
    from otel_bridge.display import counted, was_cut
    from otel_bridge.terminal import print_findings, print_heading

    with opened_run(run, options) as (source, run_id):
        document, report = source.read(run_id)
        if html_file:
            from otel_bridge.inspector.rendering import standalone_page

            page = standalone_page(document, report, source.events(run_id) if was_cut(report) else document["events"])
            with open(html_file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(page.encode())
            click.echo(f"Wrote {html_file}", err=True)
        if as_json:
            print_json(report)
        else:
            print_heading(terminal := console(), document)
            print_findings(terminal, report)
        gaps = sum(finding["severity"] == "gap" for finding in report["findings"])
        faults = {
            "captured": report["status"] != "captured" and f"its capture status is {report['status']}, not captured",
            "ended": not report["ended"] and "it has not ended",
            "no-gaps": gaps and f"it has {counted(gaps, 'gap')}",
        }
        if unmet := [str(fault) for name, fault in faults.items() if fault and name in required]:
            raise click.ClickException(f"{run_id} falls short: {'; '.join(unmet)}.")
