"""Interpreter settings for the processes that are ours alone. Library code never calls this."""

import gc


def collect_garbage_rarely() -> None:
    """Reading telemetry makes many short-lived objects and few cycles, so frequent collections only cost time."""
    gc.freeze()
    gc.set_threshold(50_000)
