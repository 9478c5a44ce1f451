"""Waits until a run's telemetry is whole."""

from otel_bridge.store import Store


async def wait_until_ended(store: Store, run_id: str, seconds: float) -> None:
    """Returns once the run is sealed or looks whole, or after `seconds`."""
