"""What several commands share: options, and the way they fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from otel_bridge.errors import StoreError

config_option = click.option(
    "--config", "config_file", type=click.Path(dir_okay=False, path_type=Path), help="A configuration file."
)
data_dir_option = click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The store's folder. Default: your user's."
)
target_option = click.option("--target", metavar="ID", help="Use the store of this local Target.")
DATA_DIR_KEY = "exporters.evidence.data_dir"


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
