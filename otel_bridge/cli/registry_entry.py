"""`otel-bridge registry-entry`."""

import json
import re
from pathlib import Path
from typing import Any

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
@click.option("--registry", "is_whole", is_flag=True, help="Print a whole registry file that holds this Target.")
@click.option(
    "--scenario", "scenarios", metavar="ID", multiple=True, help="With --registry: a scenario that it may be given."
)
def command(
    config_file: Path | None,
    target_id: str | None,
    connector_id: str | None,
    deployment_id: str | None,
    level: str,
    is_whole: bool,
    scenarios: tuple[str, ...],
) -> None:
    """Print a Target's entry for the evaluator's registry. It holds references, and no address or secret."""
    from otel_bridge.config import load_config
    from otel_bridge.target.protocol.invocation import DEFAULT_CONNECTOR, INVOCATION_PATH

    if scenarios and not is_whole:
        raise click.UsageError("--scenario needs --registry.")
    with plain_errors():
        config = load_config(config_file) if config_file else None
    settings = config.target if config else None
    if not (target_id := target_id or (settings.id if settings else None)):
        raise click.UsageError("Give --target-id, or --config with a file that has a target section.")
    name = _name_in(target_id, "target")
    deployment = _name_in(deployment_id, "deployment") if deployment_id else name
    entry: dict[str, Any] = {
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
    if is_whole:
        is_encrypted = bool(config and config.exporters.evidence.api.tls)
        entry = _registry_of(entry, name, level, scenarios, is_encrypted=is_encrypted)
    click.echo(json.dumps(entry, indent=2))


def _registry_of(
    entry: dict[str, Any], name: str, level: str, scenarios: tuple[str, ...], *, is_encrypted: bool
) -> dict[str, Any]:
    """An `agent-target-registry-v1` file. Its deployment is the entry, with the keys that such a file adds."""
    target, profile, has_verifier = {"target_id": entry["target_id"]}, entry["target_profile"], level == "L3"
    endpoint = {key: value for key, value in entry["endpoint"].items() if level != "L1" or key != "evidence_path"}
    deployment = {
        "deployment_profile_id": entry["deployment_profile_id"],
        "label": f"{name} at {level}",
        "invocation_protocol": "target-invocation-v1",
        "environment_binding_mode": "deployment_static",
        "target_profile": {
            "schema_version": "target-profile-v1",
            **target,
            **profile,
            "environment_ownership": "target_owned",
            "management_mode": "customer_managed",
        },
        "target_capability": {
            "schema_version": "target-capability-v1",
            **target,
            "input_modes": ["text"],
            "environment_modes": ["target_owned"],
            "scenario_allowlist": list(scenarios),
            **entry["target_capability"],
            **({"instrumentation": "none"} if level == "L1" else {}),
        },
        "endpoint": {"endpoint_ref": profile["endpoint_ref"], **endpoint, "allow_insecure_http": not is_encrypted},
        "public_summary": {
            "deployment_management": "customer_managed",
            "execution_route": profile["execution_route"],
            "model": {"ownership": "target_owned", "summary": "The agent chooses its model."},
            "environment": {"ownership": "target_owned", "summary": "The agent runs where its owner deployed it."},
            "tools": {"kind": "target_internal", "summary": "The agent brings its own tools."},
            "state_verifier": {
                "enabled": has_verifier,
                "summary": "A State Controller verifies its state." if has_verifier else "Its state is not verified.",
            },
        },
        "auth": entry["auth"],
    }
    return {
        "schema_version": "agent-target-registry-v1",
        "registry_id": f"registry-{name}",
        "targets": [{**target, "label": name, "deployments": [deployment]}],
    }


def _name_in(given: str, prefix: str) -> str:
    if not (match := re.fullmatch(pattern := f"{prefix}-([a-z0-9][a-z0-9-]*)", given)):
        raise click.BadParameter(f"it must match {pattern}", param_hint=f"--{prefix}-id")
    return match[1]
