"""`otel-bridge registry-entry`."""

import json
import re
from pathlib import Path

import click

from otel_bridge.cli.options import config_option, plain_errors

_L2_CHANNELS = ["final_response", "message_event", "tool_call", "tool_result"]
_CHANNELS = {"L1": ["final_response"], "L2": _L2_CHANNELS, "L3": [*_L2_CHANNELS, "state_before_after"]}


@click.command("registry-entry")
@config_option
@click.option("--target-id", help="Default: target.id of the configuration.")
@click.option("--connector-id", help="Default: target.connector_id of the configuration, or business-http-json-v1.")
@click.option("--deployment-id", help="Default: the Target's id, with deployment- in place of target-.")
@click.option(
    "--level",
    type=click.Choice(list(_CHANNELS)),
    default="L2",
    show_default=True,
    help="L3 only claims that the evaluator has a State Controller for this Target.",
)
def command(
    config_file: Path | None, target_id: str | None, connector_id: str | None, deployment_id: str | None, level: str
) -> None:
    """Print a Target's entry for the evaluator's registry. It holds references, and no address or secret."""
    from otel_bridge.config import load_config
    from otel_bridge.target.protocol.invocation import DEFAULT_CONNECTOR, INVOCATION_PATH

    with plain_errors():
        settings = load_config(config_file).target if config_file else None
    if not (target_id := target_id or (settings.id if settings else None)):
        raise click.UsageError("Give --target-id, or --config with a file that has a target section.")
    name = _name_in(target_id, "target")
    deployment = _name_in(deployment_id, "deployment") if deployment_id else name
    entry = {
        "target_id": target_id,
        "deployment_profile_id": f"deployment-{deployment}",
        "target_profile": {
            "connector_id": connector_id or (settings.connector_id if settings else DEFAULT_CONNECTOR),
            "endpoint_ref": f"endpoint/{name}",
            "auth_secret_ref": f"secret/{name}",
            "execution_route": "direct_target",
        },
        "target_capability": {
            "evidence_channels": _CHANNELS[level],
            "instrumentation": "framework_events",
            "state_verifier": level == "L3",
        },
        "endpoint": {
            "base_url_env": "AIBEAT_TARGET_URL",
            "run_path": INVOCATION_PATH,
            "evidence_path": "/v1/evidence/{run_id}",
            "health_path": "/healthz",
        },
        "auth": {"secret_ref": f"secret/{name}", "file_env": "AIBEAT_TARGET_TOKEN_FILE"},
    }
    click.echo(json.dumps(entry, indent=2))


def _name_in(given: str, prefix: str) -> str:
    if not (match := re.fullmatch(pattern := f"{prefix}-([a-z0-9][a-z0-9-]*)", given)):
        raise click.BadParameter(f"it must match {pattern}", param_hint=f"--{prefix}-id")
    return match[1]
