"""`otel-bridge run`."""

import errno
import gc
import os
import secrets
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otel_bridge.cli.options import DATA_DIR_KEY, config_option, data_dir_option, id_options, plain_errors
from otel_bridge.cli.requirements import check_required, require_option
from otel_bridge.processors.model import ids
from otel_bridge.tuning import collect_garbage_rarely

if TYPE_CHECKING:
    from rich.console import Console

    from otel_bridge.server.launch import Launch


def _labels(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [label.partition("=") for label in given]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise click.BadParameter("write KEY=VALUE, such as model=gpt-5")
    return {key.strip(): value for key, _, value in pairs}


def _upstreams(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    urls = {}
    for variable, _, url in (upstream.partition("=") for upstream in given):
        if not (variable.isascii() and variable.isidentifier()):
            raise click.BadParameter("write VARIABLE=URL, such as MY_BASE_URL=https://llm.example.com/v1")
        urls[variable] = url or os.environ.get(variable, "")
        if not urls[variable]:
            raise click.BadParameter(f"{variable} is not set, so write {variable}=URL")
    return urls


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--record-model", is_flag=True, help="Record the command's model calls. It needs no instrumentation.")
@click.option(
    "--upstream",
    "upstreams",
    metavar="VARIABLE[=URL]",
    multiple=True,
    callback=_upstreams,
    help="Also record the provider that the command finds in this variable. Implies --record-model. May be repeated.",
)
@click.option("--capture-content", is_flag=True, help="Switch on the emitters' content. Other exporters get it raw.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the document here.")
@id_options(run_help="Default: a new one.")
@click.option("--label", "labels", metavar="KEY=VALUE", multiple=True, callback=_labels, help="May be repeated.")
@require_option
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
    record_model: bool,
    upstreams: dict[str, str],
    capture_content: bool,
    output: Path | None,
    run_id: str | None,
    case_id: str | None,
    labels: dict[str, str],
    required: tuple[str, ...],
    wait_seconds: float,
    no_store: bool,
    quiet: bool,
    config_file: Path | None,
    data_dir: Path | None,
) -> None:
    """Run an agent with a receiver of its own, and print what it did.

    The command keeps its input, output, signals and exit status. The transcript goes to standard error.
    For a tool that takes its model's address as an argument, write {{OPENAI_BASE_URL}} there, or another variable.
    """
    if output and not _can_be_written(output):
        raise click.BadParameter(f"{output} can't be written", param_hint="--output")
    _exit_unless_runnable(arguments[0])

    collect_garbage_rarely()

    from otel_bridge.config import load_config
    from otel_bridge.model_proxy.upstreams import upstreams_of
    from otel_bridge.server.launch import Launch, launch
    from otel_bridge.target.agents.environment import RunContext
    from otel_bridge.target.protocol.invocation import sampled

    run_name = run_id or f"run-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
    case_name = case_id or ids.UNASSIGNED_CASE
    run = RunContext(ids.as_run_id(run_name), ids.as_case_id(case_name), sampled(os.environ.get("TRACEPARENT")))
    with plain_errors():
        config = load_config(config_file, {DATA_DIR_KEY: data_dir})
        plan = Launch(
            arguments=arguments,
            run=run,
            labels=labels,
            given_names=ids.original_names(run_name, case_name),
            capture_content=capture_content,
            upstreams=upstreams_of(os.environ, upstreams) if record_model or upstreams else (),
            wait_seconds=wait_seconds,
            is_stored=not no_store,
            meanwhile=lambda: quiet or import_module("otel_bridge.terminal"),
        )
        status, runs = launch(config, plan)
        if output:
            _write_documents(output, [document for document, _ in runs])
    if not quiet:
        from rich.console import Console

        console = Console(stderr=True, highlight=False)
        for document, report in runs:
            _print_run(console, document, report, plan)
        if not no_store:
            flags = {"--config": config_file, "--data-dir": data_dir}
            where = [word for flag, value in flags.items() if value for word in (flag, str(value))]
            again = shlex.join(["otel-bridge", "show", runs[0][0]["run_id"], *where])
            console.print(f"\nRead it again: {again}", style="dim", markup=False, soft_wrap=True)
    for document, report in runs:
        try:
            check_required(document["run_id"], report, required)
        except click.ClickException as shortfall:
            shortfall.show()
            # The command's own failure says more.
            status = status or shortfall.exit_code
    # The interpreter then has less to search for garbage as it ends.
    gc.freeze()
    sys.exit(status)


def _can_be_written(output: Path) -> bool:
    """An ordinary file is replaced, so it is its folder that counts."""
    is_special = output.exists() and not output.is_file()
    return os.access(output if is_special else output.resolve().parent, os.W_OK)


def _write_documents(output: Path, documents: list[dict[str, Any]]) -> None:
    import msgspec

    from otel_bridge.private_files import write_private_file

    write_private_file(output, msgspec.json.Encoder().encode_lines(documents))


def _exit_unless_runnable(program: str) -> None:
    """With a shell's exit statuses, before a run is begun."""
    if not shutil.which(program):
        exists = os.sep in program and os.path.exists(program)
        click.echo(f"Error: {program}: {os.strerror(errno.EACCES) if exists else 'command not found'}", err=True)
        sys.exit(126 if exists else 127)


def _print_run(console: "Console", document: dict[str, Any], report: dict[str, Any], plan: "Launch") -> None:
    from otel_bridge.processors.report.catalogue import CONTENT_OFF
    from otel_bridge.terminal import print_findings, print_transcript

    for finding in report["findings"]:
        if finding["id"] == CONTENT_OFF and finding["environment"] and not plan.capture_content:
            finding["fix"] = f"Use `otel-bridge run --capture-content`, or do it by hand. {finding['fix']}"
    console.print()
    print_transcript(console, document)
    console.print()
    print_findings(console, report)
