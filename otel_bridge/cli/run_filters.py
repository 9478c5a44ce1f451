"""The options that choose among runs, for the commands that list or export them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from otel_bridge.store import RunFilter

_FILTERS = ("status", "case_id", "emitter", "tool", "since", "until")
_OPTIONS = (
    click.option("--status", type=click.Choice(["captured", "partial", "missing", "unknown"]), help="Capture status."),
    click.option("--case", "case_id", metavar="ID", help="Only runs of this case."),
    click.option("--emitter", metavar="NAME", help="Only runs with this emitter, named as in the report."),
    click.option("--tool", metavar="NAME", help="Only runs that called this tool."),
    click.option("--since", metavar="TIME", help="Only runs that started then or later: 2027-01-31, 2027-01-31T09:00."),
    click.option("--until", metavar="TIME", help="Only runs that started before then. Times are UTC by default."),
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def take_filter(options: dict[str, Any]) -> "RunFilter":
    """Takes the values of `filter_options` out of a command's options."""
    from otel_bridge.store import RunFilter

    given = {name: value for name in _FILTERS if (value := options.pop(name)) is not None}
    if given.keys().isdisjoint(("since", "until")):
        return RunFilter(**given)
    # Times are read as the API reads them, by a library that takes long to load.
    from pydantic import ValidationError

    from otel_bridge.api.queries import RunsQuery

    try:
        return RunsQuery.model_validate(given).filter
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.BadParameter(fault["msg"], param_hint=f"--{fault['loc'][0]}") from None
