# Codex as a Target: otel-bridge serve --config examples/adapters/codex.yaml
target:
  id: target-codex
  max_concurrent_runs: 4
  codex:
    # Each run works on a copy of this folder.
    workspace: examples/adapters
    instructions: Keep your changes small.
    config:
      analytics.enabled: false
      check_for_update_on_startup: false
