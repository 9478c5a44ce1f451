"""The `otel-bridge` command. Each subcommand is the `command` of a module here, loaded only when it is used."""

from importlib import import_module

import click

_COMMANDS = (
    "serve",
    "run",
    "convert",
    "runs",
    "show",
    "report",
    "export",
    "compare",
    "validate",
    "schema",
    "verify",
    "registry-entry",
    "delete",
    "backup",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="otel-bridge")
def main() -> None:
    """Faithful, redacted evidence from the OpenTelemetry that an AI agent already emits."""
