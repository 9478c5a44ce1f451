"""The routes that read runs. Each needs the bearer token."""

import logging
from collections.abc import Awaitable, Callable, Sequence

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from otel_bridge.api.queries import (
    EventsQuery,
    EvidenceQuery,
    FingerprintsQuery,
    QueryError,
    RunsQuery,
    SearchQuery,
    SuitesQuery,
    body_of,
    query_of,
)
from otel_bridge.query.run_set import RunSet
from otel_bridge.query.sources import StoreSource
from otel_bridge.questions.sought import fingerprints_under
from otel_bridge.store import Store, StoreUnavailableError
from otel_bridge.store.waiting import document_once_ended
from otel_bridge.web.blocking import in_thread
from otel_bridge.web.replies import error_response, has_token, json_response

_log = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Response]]


def unauthorized() -> Response:
    return error_response(401, "unauthorized", "Send the token as 'Authorization: Bearer TOKEN'.")


def guarded(path: str, handler: Handler, token: str, method: str = "GET") -> Route:
    async def endpoint(request: Request) -> Response:
        if not has_token(request, token):
            return unauthorized()
        try:
            return await handler(request)
        except QueryError as error:
            return error_response(400, "invalid_query", str(error))
        except StoreUnavailableError:
            return error_response(503, "store_unavailable", "The store is unavailable. Try again.")
        except Exception as error:
            # Its message and traceback might hold content.
            _log.error("%s failed: %s", handler.__name__, type(error).__name__)
            return error_response(500, "internal_error", "The request failed.")

    return Route(path, endpoint, name=handler.__name__, methods=[method])


def _found(content: object) -> Response:
    return error_response(404, "not_found", "There is no such run.") if content is None else json_response(content)


def read_routes(store: Store, token: str) -> list[Route]:
    async def evidence(request: Request) -> Response:
        run_id = request.path_params["run_id"]
        if request.scope["query_string"] and (seconds := query_of(request, EvidenceQuery).wait):
            return _found(await document_once_ended(store, run_id, seconds))
        # Handing over to a thread is much of what a small run costs.
        return _found(store.quick_document(run_id) or await in_thread(store.document, run_id))

    async def report(request: Request) -> Response:
        return _found(await in_thread(store.report, request.path_params["run_id"]))

    async def events(request: Request) -> Response:
        late = query_of(request, EventsQuery).late
        run = await in_thread(lambda: store.run(request.path_params["run_id"], late=late))
        return _found(run and {"run_id": run.run_id, "events": run.events})

    def listed(query: RunsQuery) -> dict[str, object]:
        page = store.list_runs(wanted := query.filter, cursor=query.cursor, limit=query.limit)
        answer = {"runs": page.runs, "next_cursor": page.cursor}
        if query.totals:
            totals = store.totals(wanted)
            return answer | {"unjudged": totals.unjudged, "totals": totals}
        return answer | {"unjudged": store.count_unjudged(wanted)}

    async def runs(request: Request) -> Response:
        return json_response(await in_thread(listed, query_of(request, RunsQuery)))

    async def searches(request: Request) -> Response:
        return json_response(await in_thread(listed, await body_of(request, SearchQuery)))

    async def comparison(request: Request) -> Response:
        return json_response(await in_thread(query_of(request, SuitesQuery).compare, RunSet([StoreSource(store)])))

    async def fingerprints(request: Request) -> Response:
        query = await body_of(request, FingerprintsQuery)
        return json_response({"fingerprints": await in_thread(fingerprints_under, store.key, query.value)})

    return [
        guarded("/v1/fingerprints", fingerprints, token, "POST"),
        guarded("/v1/evidence/{run_id}", evidence, token),
        guarded("/v1/runs", runs, token),
        guarded("/v1/searches", searches, token, "POST"),
        guarded("/v1/comparison", comparison, token),
        guarded("/v1/runs/{run_id}/report", report, token),
        guarded("/v1/runs/{run_id}/events", events, token),
    ]


def make_app(routes: Sequence[BaseRoute], token: str) -> Starlette:
    """Anything unrouted is 401 without the token and 404 with it, in the contract's form."""

    def unrouted(request: Request, error: Exception) -> Response:
        return (
            error_response(404, "not_found", "There is no such route.") if has_token(request, token) else unauthorized()
        )

    def failed(request: Request, error: Exception) -> Response:
        return error_response(500, "internal_error", "The request failed.")

    app = Starlette(routes=routes, exception_handlers={404: unrouted, 405: unrouted, 500: failed})
    app.router.redirect_slashes = False
    return app
