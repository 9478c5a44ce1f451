"""The capture report: what a run's telemetry showed, what it did not, and how to fix that."""
