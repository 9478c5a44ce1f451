"""The application on the API port."""

from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from otel_bridge.api.routes import guarded, make_app, read_routes
from otel_bridge.web import SAFE_HEADERS, in_thread, json_response

if TYPE_CHECKING:
    from otel_bridge.bridge import Bridge


def api_app(bridge: "Bridge") -> ASGIApp:
    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def refusals(request: Request) -> Response:
        return json_response({"refusals": bridge.intake.refusals.latest()})

    async def metrics(request: Request) -> Response:
        return Response(await in_thread(bridge.metrics.exposition), 200, SAFE_HEADERS, bridge.metrics.CONTENT_TYPE)

    routes: list[BaseRoute] = [
        *read_routes(bridge.store, bridge.token),
        # A Target's own /healthz comes first, and says more.
        *(bridge.target.routes() if bridge.target else ()),
        Route("/healthz", health),
        guarded("/v1/refusals", refusals, bridge.token),
        guarded("/metrics", metrics, bridge.token),
        *bridge.inspector.routes(),
    ]
    return make_app(routes, bridge.token)
