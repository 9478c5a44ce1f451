"""Makes `serve` a Target in front of an agent that has none of our code in it."""

from typing import TYPE_CHECKING

from starlette.routing import BaseRoute

from otel_bridge.config.target import TargetSettings

if TYPE_CHECKING:
    from otel_bridge.bridge import Bridge


class Gateway:
    def __init__(self, settings: TargetSettings, bridge: "Bridge") -> None:
        self._settings, self._bridge = settings, bridge

    def routes(self) -> list[BaseRoute]:
        return []

    async def start(self) -> None:
        """Called once the receivers listen, before the API does."""

    async def stop(self) -> None:
        """Called once the API has drained, while the receivers still listen."""
