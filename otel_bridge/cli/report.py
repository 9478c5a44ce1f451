"""`otel-bridge report`."""

from pathlib import Path
from typing import Any

import click

from otel_bridge.cli.requirements import check_required, require_option
from otel_bridge.cli.run_choice import console, opened_run, print_json, source_options


@click.command("report")
@click.argument("run")
@source_options
@require_option
@click.option(
    "--html",
    "html_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the inspector's view of the run, as one self-contained file.",
)
def command(run: str, as_json: bool, required: tuple[str, ...], html_file: Path | None, **options: Any) -> None:
    """Say what was captured of a run, what was not, and how to fix that.

    RUN is a run id, or 'latest'. It may be left out before FILES that hold one run: OTLP, or a document.
    """
    from otel_bridge.terminal import print_findings, print_heading

    with opened_run(run, options) as (source, run_id):
        document, report = source.read(run_id)
        if html_file:
            from otel_bridge.inspector.rendering import standalone_page
            from otel_bridge.private_files import write_private_file
            from otel_bridge.query.sources import evidence_of

            page = standalone_page(document, report, evidence_of(source, run_id).events)
            write_private_file(html_file, page.encode())
            click.echo(f"Wrote {html_file}", err=True)
        if as_json:
            print_json(report)
        else:
            print_heading(terminal := console(), document)
            print_findings(terminal, report)
        check_required(run_id, report, required)
