"""`otel-bridge schema`."""

import json

import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of target-evidence-v1."""
    from otel_bridge.processors.model.evidence import EvidenceDocument

    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **EvidenceDocument.model_json_schema()}
    click.echo(json.dumps(schema, indent=2))
