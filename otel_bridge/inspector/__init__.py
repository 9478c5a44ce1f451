"""The pages that show runs."""

from typing import TYPE_CHECKING

from starlette.routing import BaseRoute

if TYPE_CHECKING:
    from otel_bridge.bridge import Bridge


class Inspector:
    def __init__(self, bridge: "Bridge") -> None:
        self._bridge = bridge

    def routes(self) -> list[BaseRoute]:
        return []

    def sign_in_link(self) -> str:
        return self._bridge.api_url
