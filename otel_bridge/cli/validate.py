"""`otel-bridge validate`."""

from pathlib import Path

import click

from otel_bridge.cli.options import config_option, plain_errors


@click.command("validate")
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def command(file: Path | None, config_file: Path | None) -> None:
    """Check a configuration file, or evidence: one document, or one a line.

    With no FILE, it checks collector-config.yaml.
    """
    from otel_bridge.config import load_config
    from otel_bridge.redaction import Redactor

    path = file or config_file or Path("collector-config.yaml")
    with plain_errors():
        text = file.read_text(encoding="utf-8-sig", errors="replace").strip() if file else ""
        if text.startswith("{") and ('"schema_version"' in text or '"events"' in text):
            click.echo(f"{path}: {_check_evidence(text)} valid target-evidence-v1 document(s)")
        else:
            Redactor(load_config(path).processors.redaction, key=bytes(32))
            click.echo(f"{path}: a valid configuration")


def _check_evidence(text: str) -> int:
    from otel_bridge.processors.model.evidence import faults_of

    lines = [line for line in text.split("\n") if line.strip()]
    documents = lines if lines[0].rstrip().endswith("}") and lines[-1].startswith("{") else [text]
    faults = [
        f"document {number}: {fault}" if len(documents) > 1 else fault
        for number, document in enumerate(documents, 1)
        for fault in faults_of(document)
    ]
    if faults:
        raise ValueError("\n".join(faults[:20]))
    return len(documents)
