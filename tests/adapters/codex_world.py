"""The real Codex, set up to reach nothing but a scripted model."""

import os
import shutil

import pytest

from otel_bridge.adapters.codex import CodexSettings

_CONFIG = """
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
plugins = false
remote_plugin = false
shell_snapshot = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def codex_home(folder, model):
    """A CODEX_HOME for this model. Without Codex the test is skipped, or in CI fails."""
    if not shutil.which("codex"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("codex is missing: see .ci/setup.d/codex.sh")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(_CONFIG.format(url=model.base_url))
    return folder


def codex_settings(folder, model, /, **settings):
    return CodexSettings(home=codex_home(folder / "home", model), **settings)


def codex_environment(folder):
    return {"PATH": os.environ["PATH"], "HOME": str(folder)}


def command(text, **more):
    return [("exec_command", {"cmd": text, **more})]


def patch(path, old, new):
    return command(
        f"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\nEOF"
    )
