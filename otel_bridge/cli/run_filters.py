"""The options that choose among runs, for the commands that list, export or compare them."""

import codecs
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from otel_bridge.cli.options import plain_errors
from otel_bridge.display.figures import counted
from otel_bridge.questions.run_filter import CHOICES, LISTS, FilterError, RunFilter
from otel_bridge.questions.sought import MAX_VALUE_CHARS

_STANDARD_INPUT = Path("-")
_OPTION_NAMES = {"case_id": "--case", "within": "--in", "value": "--value-file or --value-env"}


def _names(flag: str, name: str, metavar: str, meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, name, multiple=True, metavar=metavar or f"[{'|'.join(CHOICES[name])}]", help=meaning)


_OPTIONS = (
    _names("--run", "run", "PART", "Only runs with this in their id."),
    _names("--case", "case_id", "ID", "Only runs of this case. This and other names may have * at either end."),
    _names("--label", "label", "KEY[=VALUE]", "Only runs with this label."),
    _names("--model", "model", "NAME", "Only runs that used this model."),
    _names("--agent", "agent", "NAME", "Only runs with this agent."),
    _names("--emitter", "emitter", "NAME", "Only runs with this emitter, named as in the report."),
    _names("--status", "status", "", "Capture status."),
    _names("--flag", "flag", "", "Only runs with this flag."),
    _names("--tool", "tool", "NAME", "Only runs that called this tool, as it was asked for or as it ran."),
    click.option("--since", metavar="TIME", help="Only runs that started then or later: 2027-01-31, 2027-01-31T09:00."),
    click.option("--until", metavar="TIME", help="Only runs that started before then. Times are UTC by default."),
    click.option("--text", help="Only runs that hold this text, in any letter case. Not for a secret."),
    click.option(
        "--value-file",
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        help="Only runs that hold the value in this file, even masked. With -, it is piped in or asked for.",
    ),
    click.option("--value-env", metavar="NAME", help="As --value-file, for the value of this environment variable."),
    _names("--in", "within", "", "Where to look for the text or value. With --tool, only in that tool's calls."),
)
unjudged_option = click.option(
    "--unjudged", is_flag=True, help="Take the runs that could not be judged, in place of those that match."
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def take_filter(options: dict[str, Any]) -> RunFilter:
    """Takes the values of `filter_options` out of a command's options."""
    given = {name: options.pop(name) for name in (*LISTS, "since", "until", "text")}
    file, variable = options.pop("value_file"), options.pop("value_env")
    if file and variable:
        raise click.UsageError("Give the value with --value-file or with --value-env, not with both.")
    if file == _STANDARD_INPUT and _STANDARD_INPUT in options["files"]:
        raise click.UsageError("Standard input can't hold both the runs and the value.")
    for name, values in given.items():
        # As an unset variable leaves it. Every run would match.
        if any(one is not None and not one.strip() for one in (values if name in LISTS else [values])):
            raise click.BadParameter("it must not be blank", param_hint=_option_of(name))
    value = _read_value(file) if file else None if variable is None else _value_of(variable)
    try:
        wanted = RunFilter(**given, value=value, unjudged=options.pop("unjudged", False))
    except FilterError as error:
        raise click.BadParameter(error.fault, param_hint=_option_of(error.name)) from None
    if wanted.within and not wanted.sought:
        raise click.UsageError("--in goes with --text, --value-file or --value-env.")
    return wanted


def _option_of(name: str) -> str:
    return _OPTION_NAMES.get(name, f"--{name}")


def _read_value(file: Path) -> str:
    if file == _STANDARD_INPUT and sys.stdin.isatty():
        return str(click.prompt("Value", hide_input=True, err=True)).strip()
    with plain_errors(), click.open_file(str(file), "rb") as stream:
        content: bytes = stream.read(4 * MAX_VALUE_CHARS + 8)
    # PowerShell's `>` saves UTF-16.
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig").strip()
    except UnicodeDecodeError:
        raise click.BadParameter("it must hold UTF-8 text", param_hint="--value-file") from None


def _value_of(variable: str) -> str:
    if variable not in os.environ:
        # It is not quoted, since the value itself may have been given by mistake.
        raise click.BadParameter("no such variable is set. Give its name, with no $", param_hint="--value-env")
    return os.environ[variable].strip()


def tell_unjudged(wanted: RunFilter, count: int) -> None:
    if wanted.asks_about_content and not wanted.unjudged:
        unjudged = f"{counted(count, 'run')} could not be judged, since content is missing. --unjudged takes those."
        click.echo(unjudged if count else "Every run could be judged.", err=True)
