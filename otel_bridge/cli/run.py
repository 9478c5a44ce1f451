"""`otel-bridge run`."""

import errno
import os
import secrets
import shlex
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otel_bridge.cli.options import DATA_DIR_KEY, config_option, data_dir_option, id_options, plain_errors
from otel_bridge.processors.model.ids import UNASSIGNED_CASE

if TYPE_CHECKING:
    from rich.console import Console


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--capture-content", is_flag=True, help="Switch on the emitters' content. Other exporters get it raw.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the document here.")
@id_options(run_help="Default: a new one.")
@click.option(
    "--wait",
    "wait_seconds",
    metavar="SECONDS",
    type=click.FloatRange(0.5, 60),
    default=2,
    help="How long to wait for missing spans once the command has ended. Default: 2.",
)
@click.option("--no-store", is_flag=True, help="Keep nothing of the run afterwards.")
@click.option("-q", "--quiet", is_flag=True, help="Print no transcript and no findings.")
@config_option
@data_dir_option
def command(
    arguments: tuple[str, ...],
    capture_content: bool,
    output: Path | None,
    run_id: str | None,
    case_id: str | None,
    wait_seconds: float,
    no_store: bool,
    quiet: bool,
    config_file: Path | None,
    data_dir: Path | None,
) -> None:
    """Run an agent with a receiver of its own, and print what it did.

    The command keeps its input, output, signals and exit status. The transcript goes to standard error.
    """
    if output and not os.access(output if output.exists() else output.parent, os.W_OK):
        raise click.BadParameter(f"{output} can't be written", param_hint="--output")
    _exit_unless_runnable(arguments[0])

    import msgspec
    from rich.console import Console

    from otel_bridge.config import load_config
    from otel_bridge.server.bridge import Bridge
    from otel_bridge.server.launch import Foreground, launch, private
    from otel_bridge.store.owners import ownership
    from otel_bridge.store.waiting import WaitLimits
    from otel_bridge.target.agents.environment import RunContext, with_content, without_secrets
    from otel_bridge.target.lifecycle import Lifecycle
    from otel_bridge.target.protocol.invocation import sampled

    run_id = run_id or f"run-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
    run = RunContext(run_id, case_id or UNASSIGNED_CASE, sampled(os.environ.get("TRACEPARENT")))
    with plain_errors(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())) if no_store else data_dir
        config = private(load_config(config_file, {DATA_DIR_KEY: folder}), keeps_database=not no_store)
        bridge = stack.enter_context(Bridge(config).running())
        bridge.intake.default_ids = run.run_id, run.case_id
        environment = without_secrets(os.environ, config, bridge.token)
        if capture_content:
            environment = with_content(environment)
        with ownership(bridge.store, config.exporters.evidence.data_dir) as owner:
            agent, wait = Foreground(arguments, environment), WaitLimits(wait_seconds, batch_seconds=wait_seconds / 2)
            lifecycle = Lifecycle(agent=agent, store=bridge.store, redactor=bridge.redactor, owner=owner, wait=wait)
            status = launch(lifecycle, agent, run, bridge.addresses)
        # An agent may name runs of its own, and then what it did is in those.
        others = sorted(bridge.intake.named_runs - {run.run_id, ""})
        runs = [found for name in (run.run_id, *others) if (found := bridge.store.read(name))]
        if len(runs) > 1 and not runs[0][1]["emitters"]:
            del runs[0]
        if output:
            output.write_bytes(b"".join(msgspec.json.encode(document) + b"\n" for document, _ in runs))
    if not quiet:
        console = Console(stderr=True, highlight=False)
        for document, report in runs:
            _print_run(console, document, report, capture_content)
        if not no_store:
            flags = {"--config": config_file, "--data-dir": data_dir}
            where = [word for flag, value in flags.items() if value for word in (flag, str(value))]
            again = shlex.join(["otel-bridge", "show", runs[0][0]["run_id"], *where])
            console.print(f"\nRead it again: {again}", style="dim", markup=False, soft_wrap=True)
    sys.exit(status)


def _exit_unless_runnable(program: str) -> None:
    """With a shell's exit statuses, before a run is begun."""
    if not shutil.which(program):
        exists = os.sep in program and os.path.exists(program)
        click.echo(f"Error: {program}: {os.strerror(errno.EACCES) if exists else 'command not found'}", err=True)
        sys.exit(126 if exists else 127)


def _print_run(console: "Console", document: dict[str, Any], report: dict[str, Any], capture_content: bool) -> None:
    from otel_bridge.processors.report.findings import CONTENT_OFF
    from otel_bridge.terminal import print_findings, print_transcript

    for finding in report["findings"]:
        if finding["id"] == CONTENT_OFF and finding["environment"] and not capture_content:
            finding["fix"] = f"Use `otel-bridge run --capture-content`, or do it by hand. {finding['fix']}"
        elif finding["id"] == "no_telemetry":
            finding["fix"] = (
                "Give the command an OTLP exporter that takes its address from OTEL_EXPORTER_OTLP_ENDPOINT, "
                "and have it flush before it exits."
            )
    console.print()
    print_transcript(console, document)
    console.print()
    print_findings(console, report)
