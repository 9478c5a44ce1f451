"""Where `runs`, `show` and `report` read from: the options that they share, and the choice of a run."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otel_bridge.cli.options import DATA_DIR_KEY, config_option, data_dir_option, plain_errors, target_option
from otel_bridge.display.visible_text import one_line, pieces
from otel_bridge.processors.model.ids import as_run_id, is_run_id

if TYPE_CHECKING:
    from rich.console import Console

    from otel_bridge.query.sources import Source

LATEST = "latest"
_FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
_PARAMETERS = (
    click.argument("files", nargs=-1, type=_FILE),
    data_dir_option,
    config_option,
    target_option,
    click.option("--url", help="Read from a server, such as http://127.0.0.1:8091."),
    click.option("--token-file", type=click.Path(dir_okay=False, path_type=Path), help="The token for --url."),
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `as_json`, and the fields of RunLocation."""
    return location_options(_json_option(command))


def location_options(command: Callable[..., None]) -> Callable[..., None]:
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


@dataclass(frozen=True)
class RunLocation:
    files: tuple[Path, ...] = ()
    data_dir: Path | None = None
    config_file: Path | None = None
    target: str | None = None
    url: str | None = None
    token_file: Path | None = None

    @contextmanager
    def opened(self) -> Iterator[list["Source"]]:
        """With no option, every local store. Exits 1 at the end if part of a file was unreadable."""
        from otel_bridge.query.places import is_store, store_source

        named = {"FILES": self.files, "--data-dir": self.data_dir, "--target": self.target, "--url": self.url}
        if len(given := [name for name, value in named.items() if value]) > 1:
            raise click.UsageError(f"Read from one place, not from both {given[0]} and {given[1]}.")
        if bool(self.url) != bool(self.token_file):
            raise click.UsageError("--url and --token-file go together.")
        is_whole = True
        with plain_errors(), ExitStack() as stack:
            if self.files:
                sources: list[Source] = [store_source(path, stack) for path in self.files if is_store(path)]
                if paths := [path for path in self.files if not is_store(path)]:
                    from otel_bridge.cli.convert import new_conversion, read_files
                    from otel_bridge.query.run_files import RunFiles, files_in

                    files = RunFiles(new_conversion(self.config_file))
                    is_whole = read_files(list(files_in(paths)), files.add)
                    sources += files.sources()
                yield sources
            elif self.url and self.token_file:
                from otel_bridge.query.server_source import ServerSource
                from otel_bridge.tokens import read_bearer_token

                yield [stack.enter_context(ServerSource(self.url, read_bearer_token(self.token_file)))]
            else:
                yield [store_source(place, stack) for place in self.stores()]
        if not is_whole:
            sys.exit(1)

    def stores(self) -> list[Path | str]:
        """Those that exist, of which there is at least one. Raises ValueError."""
        from otel_bridge.query.places import is_store, local_targets, own_folders

        if self.target:
            if self.target not in (targets := local_targets()):
                raise ValueError(f"No local Target is called {self.target}. There are: {', '.join(targets) or 'none'}.")
            return [targets[self.target]]
        if self.config_file:
            from otel_bridge.config import load_config

            evidence = load_config(self.config_file, {DATA_DIR_KEY: self.data_dir}).exporters.evidence
            if evidence.database_url and not self.data_dir:
                return [evidence.store_location]
            folders = [evidence.data_dir]
        elif self.data_dir:
            folders = [Path(os.path.expanduser(self.data_dir))]
        else:
            folders = own_folders()
        if not (found := [folder for folder in folders if is_store(folder)]):
            raise ValueError(
                f"There is no store in {folders[0]}. Name its folder with --data-dir, a server with --url, or files."
            )
        return [*found]


def which_of(places: Iterable[object], subject: str) -> ValueError:
    """For when several stores would do."""
    return ValueError(f"{subject} in {' and '.join(map(str, places))}. Choose with --target or --data-dir.")


@contextmanager
def opened_run(run: str, options: dict[str, Any]) -> Iterator[tuple["Source", str]]:
    """The run's source and id. `run` is an id or a name, `latest`, or the first of some files that hold one run."""
    from otel_bridge.query.run_set import RunSet

    is_file = run != LATEST and not is_run_id(run) and (run == "-" or os.path.exists(run))
    run_id = None if is_file or run == LATEST else as_run_id(run)
    place = RunLocation(**options)
    with replace(place, files=(Path(run),) * is_file + place.files).opened() as sources:
        if run_id:
            found = [(source, run_id) for source in sources if source.has(run_id)]
        else:
            found = [(source, summary["run_id"]) for source, summary in RunSet(sources).newest(5 if is_file else 1)]
        if not found:
            places = " or ".join(source.name for source in sources)
            if run_id and run_id != run:
                raise ValueError(f"{run!a} is no file, and there is no run of that name in {places}.")
            raise ValueError(f"There is no run {f'{run} ' if run_id else ''}in {places}.")
        if len(found) > 1 and is_file:
            raise ValueError(f"The files hold several runs. Name one first: {', '.join(name for _, name in found)}.")
        if len(found) > 1:
            raise which_of((source.name for source, _ in found), f"There is a {run_id}")
        yield found[0]


def console() -> "Console":
    from rich.console import Console

    # A pipe on Windows is not UTF-8, and one character must not cost the transcript.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console()


def plain_line(text: str) -> str:
    """Agent text that can't steer the terminal, or pass for a line of its own."""
    return "".join(piece.text for piece in pieces(one_line(text)))


def print_json(value: object) -> None:
    # All ASCII, so that no agent text can steer the terminal.
    click.echo(json.dumps(value, indent=2))
