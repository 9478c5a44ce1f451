"""Passes redacted telemetry and sealed documents on."""
