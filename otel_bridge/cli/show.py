"""`otel-bridge show`."""

from typing import Any

import click

from otel_bridge.cli.run_choice import console, opened_run, print_json, source_options


@click.command("show")
@click.argument("run")
@source_options
@click.option(
    "--uncut",
    is_flag=True,
    help="Every event in full: tools offered, side calls and unread content too, even past the limits of a document.",
)
def command(run: str, as_json: bool, uncut: bool, **options: Any) -> None:
    """Print a run's transcript, or with --json its evidence document.

    RUN is a run id, or 'latest'. It may be left out before FILES that hold one run: OTLP, or a document.
    """
    from otel_bridge.terminal import print_transcript

    with opened_run(run, options) as (source, run_id):
        document, report = source.read(run_id)
        if uncut:
            document = document | {"events": source.events(run_id)}
        if as_json:
            print_json({"run_id": run_id, "events": document["events"]} if uncut else document)
            return
        print_transcript(console(), document, max_chars=None, whole_asides=uncut)
        if gaps := [finding["id"] for finding in report["findings"] if finding["severity"] == "gap"]:
            names = ", ".join(dict.fromkeys(gaps))
            click.echo(f"\nThis run has gaps ({names}). 'otel-bridge report' gives their fixes.", err=True)
