"""`otel-bridge verify`."""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from otel_bridge.cli.options import plain_errors

_COLOURS = {"pass": "green", "fail": "red", "skip": "yellow"}


@click.command("verify")
@click.argument("url")
@click.option(
    "--token-file",
    required=True,
    envvar="AIBEAT_TARGET_TOKEN_FILE",
    show_envvar=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file with the Target's token.",
)
@click.option("--input", "text", default="Say hello. Use no tools.", show_default=True, help="What the agent is asked.")
@click.option("--failing-input", metavar="TEXT", help="An input on which the agent fails, to check the 502.")
@click.option("--no-busy", is_flag=True, help="Don't fill the Target to check the 503.")
@click.option(
    "--timeout",
    "timeout_seconds",
    metavar="SECONDS",
    type=click.FloatRange(0, 86400, min_open=True),
    default=360,
    show_default=True,
    help="How long an answer may take.",
)
def command(
    url: str, token_file: Path, text: str, failing_input: str | None, no_busy: bool, timeout_seconds: float
) -> None:
    """Check that the Target at URL keeps the contract. Exits 1 if it does not.

    It really runs the agent: once, and then max_concurrent_runs + 1 times to check the 503.
    """
    from otel_bridge.tokens import read_bearer_token
    from otel_bridge.verification import Caller, verify

    with plain_errors():
        caller = Caller(url, read_bearer_token(token_file), text, timeout_seconds)
    counts: Counter[str] = Counter()
    with closing(caller):
        for result in verify(caller, fills_target=not no_busy, failing_input=failing_input):
            counts[result.outcome] += 1
            outcome = click.style(result.outcome.upper(), _COLOURS[result.outcome])
            click.echo(f"{outcome}  {result.name:<33} {result.detail}")
    click.echo(f"{counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped.")
    sys.exit(1 if counts["fail"] else 0)
