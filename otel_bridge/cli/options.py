"""What several commands share: options, and the way they fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from otel_bridge.errors import StoreError
from otel_bridge.processors.model.ids import UNASSIGNED_CASE

config_option = click.option(
    "--config", "config_file", type=click.Path(dir_okay=False, path_type=Path), help="A configuration file."
)
data_dir_option = click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The store's folder. Default: your user's."
)
target_option = click.option("--target", metavar="ID", help="Use the store of this local Target.")
DATA_DIR_KEY = "exporters.evidence.data_dir"


def id_options(run_help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`--run-id` and `--case-id`. A name outside the contract's form is passed on, and is given a legal id."""

    def check(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
        if value is not None and not value.strip():
            raise click.BadParameter("it must not be blank")
        return value

    run = click.option("--run-id", callback=check, help=run_help)
    case = click.option("--case-id", callback=check, help=f"Its case. Default: {UNASSIGNED_CASE}.")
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
