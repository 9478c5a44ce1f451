"""Redaction, applied to steps and to raw telemetry."""
