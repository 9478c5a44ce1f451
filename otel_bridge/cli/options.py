"""What several commands share: options, and the way they fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from otel_bridge.errors import StoreError
from otel_bridge.processors.model import ids

config_option = click.option(
    "--config", "config_file", type=click.Path(dir_okay=False, path_type=Path), help="A configuration file."
)
data_dir_option = click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The store's folder. Default: your user's."
)
target_option = click.option("--target", metavar="ID", help="Use the store of this local Target.")
DATA_DIR_KEY = "exporters.evidence.data_dir"


def id_options(run_help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`--run-id` and `--case-id`, checked against the contract's forms."""

    def option(flag: str, is_valid: Callable[[object], bool], pattern: str, meaning: str) -> Any:
        def check(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
            if value is not None and not is_valid(value):
                raise click.BadParameter(f"it must match {pattern}")
            return value

        return click.option(flag, callback=check, help=meaning)

    run = option("--run-id", ids.is_run_id, ids.RUN_PATTERN, run_help)
    case = option("--case-id", ids.is_case_id, ids.CASE_PATTERN, f"Its case. Default: {ids.UNASSIGNED_CASE}.")
    return lambda command: run(case(command))


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns a fault in the configuration, a file, a port or the store into one message and exit status 1."""

    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
    except (ValueError, StoreError, ModuleNotFoundError) as error:
        raise click.ClickException(str(error)) from None
