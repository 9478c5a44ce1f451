"""`otel-bridge convert`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from otel_bridge.cli.options import config_option, id_options, plain_errors
from otel_bridge.tuning import collect_garbage_rarely

if TYPE_CHECKING:
    from otel_bridge.query.conversion import Conversion

_LONG_WORK_BYTES = 20 << 20


@click.command("convert")
@click.argument("files", nargs=-1, type=click.Path(exists=True, allow_dash=True, path_type=Path))
@config_option
@id_options(run_help="The run of records that name none. Default: run-<trace id>.")
def command(files: tuple[Path, ...], config_file: Path | None, run_id: str | None, case_id: str | None) -> None:
    """Turn OTLP files into evidence: one document a line.

    Reads protobuf, JSON and the Collector's JSON Lines, gzipped or not. With no FILES, or with -, it reads
    standard input. If a part can't be read, the rest is still converted, and the exit status is 1.
    """
    import msgspec

    if not files and sys.stdin.isatty():
        raise click.UsageError("Name an OTLP file, or pipe one in.")
    with plain_errors():
        conversion = new_conversion(config_file, run_id, case_id)
        is_whole = read_files(files or [Path("-")], conversion.add)
        count = 0
        for count, run in enumerate(conversion.runs(), 1):  # noqa: B007
            sys.stdout.buffer.write(msgspec.json.encode(run.document) + b"\n")
    if is_whole and not count:
        click.echo("No spans and no GenAI logs were found.", err=True)
    sys.exit(0 if is_whole else 1)


def new_conversion(config_file: Path | None, run_id: str | None = None, case_id: str | None = None) -> "Conversion":
    from otel_bridge.query.conversion import Conversion

    settings = None
    if config_file:
        from otel_bridge.config import load_config

        settings = load_config(config_file).processors.redaction
    return Conversion(settings, run_id, case_id)


def read_files(files: Sequence[Path], add: Callable[[IO[bytes]], list[str]]) -> bool:
    """Gives each file to `add`. Returns whether all could be read, and says on standard error what could not."""
    from rich.console import Console
    from rich.progress import Progress

    faults = []
    collect_garbage_rarely()
    total = sum(path.stat().st_size for path in files if path.is_file())
    quiet = total < _LONG_WORK_BYTES or not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=quiet, redirect_stdout=False) as progress:
        task = progress.add_task("Reading", total=total)
        for path in files:
            with click.open_file(str(path), "rb") as stream:
                found = add(stream if quiet else progress.wrap_file(stream, task_id=task))  # type: ignore[arg-type]
            faults += [f"{path}: {fault}" for fault in found]
    for fault in faults:
        click.echo(f"Error: {fault}", err=True)
    return not faults
