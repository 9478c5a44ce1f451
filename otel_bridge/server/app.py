"""The application on the API port."""

from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from otel_bridge.api.openapi import openapi_route
from otel_bridge.api.routes import guarded, make_app, read_routes
from otel_bridge.metrics import Metrics
from otel_bridge.receiver.refusals import Refusals
from otel_bridge.store import Store
from otel_bridge.web.blocking import in_thread
from otel_bridge.web.replies import SAFE_HEADERS, json_response


def api_app(
    store: Store,
    token: str,
    refused: Refusals,
    figures: Metrics,
    *,
    target: Sequence[BaseRoute],
    pages: Sequence[BaseRoute],
) -> ASGIApp:
    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def refusals(request: Request) -> Response:
        return json_response({"refusals": refused.latest()})

    async def metrics(request: Request) -> Response:
        return Response(await in_thread(figures.exposition), 200, SAFE_HEADERS, figures.CONTENT_TYPE)

    routes: list[BaseRoute] = [
        *read_routes(store, token),
        # A Target's own /healthz comes first, and says more.
        *target,
        Route("/healthz", health),
        guarded("/v1/refusals", refusals, token),
        guarded("/metrics", metrics, token),
        openapi_route(token),
        *pages,
    ]
    return make_app(routes, token)
