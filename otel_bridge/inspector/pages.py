"""The inspector's routes. All but signing in need a session, or the bearer token."""

from collections.abc import Callable
from urllib.parse import parse_qsl, quote, urlencode

from pydantic import Field
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from otel_bridge.api.queries import EventsQuery, QueryError, RunsQuery, query_of
from otel_bridge.api.routes import unauthorized
from otel_bridge.display import was_cut
from otel_bridge.inspector.comparison import Comparison, TooLongError
from otel_bridge.inspector.rendering import render, security_policy
from otel_bridge.inspector.sessions import ROOT, Sessions
from otel_bridge.inspector.views import RunView
from otel_bridge.processors.model.ids import is_run_id
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.receiver.refusals import Refusals
from otel_bridge.store import RunFilter, Store, StoreUnavailableError
from otel_bridge.web.blocking import in_thread
from otel_bridge.web.replies import SAFE_HEADERS, json_response

_HOME = f"{ROOT}/"
_MAX_FORM_BYTES, _MAX_CHOICES = 16384, 200


class _RunQuery(EventsQuery):
    page: int = Field(1, ge=1)


class _NotFoundError(Exception):
    """The message says what is not there."""


def _page(template: str, status: int = 200, **values: object) -> Response:
    headers = {
        "Content-Security-Policy": security_policy(is_served=True),
        "Referrer-Policy": "no-referrer",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return HTMLResponse(render(template, **values), status, SAFE_HEADERS | headers | challenge)


def _sign_in_page(then: str = _HOME, fault: str = "", status: int = 401) -> Response:
    return _page("sign-in", status, then=then, fault=fault, signed_in=False)


def _redirect(path: str) -> Response:
    return RedirectResponse(path, 303, SAFE_HEADERS)


def _is_from_elsewhere(request: Request) -> bool:
    """To SameSite, another port of this host is the same site."""
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


class Inspector:
    def __init__(self, store: Store, token: str, addresses: Addresses, refusals: Refusals) -> None:
        self._store, self._addresses, self._refusals = store, addresses, refusals
        self._sessions = Sessions(token, store.key)

    def sign_in_link(self) -> str:
        """It works once, so show it to a person and write it to no log."""
        return f"{self._addresses.api_url}{ROOT}/sign-in?code={self._sessions.new_code()}"

    def routes(self) -> list[BaseRoute]:
        pages = {
            "/": self._runs,
            "/compare": self._compare,
            "/runs/{run_id}": self._run,
            "/runs/{run_id}/events/{sequence}": self._event,
            "/runs/{run_id}/version": self._version,
            "/runs/{run_id}/evidence.json": self._download,
        }
        return [
            Route("/", self._front_door),
            Route(ROOT, self._front_door),
            Route(f"{ROOT}/sign-in", self._follow_link),
            Route(f"{ROOT}/sign-in", self._sign_in, methods=["POST"]),
            Route(f"{ROOT}/sign-out", self._sign_out, methods=["POST"]),
            *(self._private(ROOT + path, page) for path, page in pages.items()),
            self._private(ROOT + "/{rest:path}", self._no_page),
        ]

    def _private(self, path: str, page: Callable[[Request], Response]) -> Route:
        async def endpoint(request: Request) -> Response:
            if not self._sessions.admits(request):
                query = urlencode(request.query_params.multi_items())
                return _sign_in_page(quote(request.scope["path"]) + (f"?{query}" if query else ""))
            try:
                return await in_thread(page, request)
            except (QueryError, TooLongError) as error:
                return _page("fault", 400, heading="That can't be shown", message=str(error))
            except _NotFoundError as error:
                return _page("fault", 404, heading="Not found", message=str(error))
            except StoreUnavailableError:
                return _page("fault", 503, heading="The store is unavailable", message="Try again in a moment.")

        return Route(path, endpoint, name=page.__name__)

    async def _front_door(self, request: Request) -> Response:
        is_welcome = "text/html" in request.headers.get("accept", "") or self._sessions.admits(request)
        return _redirect(_HOME) if is_welcome else unauthorized()

    async def _follow_link(self, request: Request) -> Response:
        response, code = _redirect(_HOME), request.query_params.get("code", "")
        if request.method == "GET" and self._sessions.redeem(code):
            self._sessions.begin(request, response)
        elif not self._sessions.admits(request):
            return _sign_in_page(fault="That link was already used, or has expired." if code else "")
        return response

    async def _sign_in(self, request: Request) -> Response:
        if _is_from_elsewhere(request):
            return _sign_in_page(fault="Sign in from this page.", status=403)
        body = b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > _MAX_FORM_BYTES:
                    return _sign_in_page(fault="That is too long for a token.", status=413)
        except ClientDisconnect:
            return _sign_in_page()
        form = dict(parse_qsl(body.decode(errors="replace")))
        then = form["then"] if form.get("then", "").startswith(_HOME) else _HOME
        if not self._sessions.is_token(form.get("token", "")):
            return _sign_in_page(then, "That is not this bridge's token.")
        self._sessions.begin(request, response := _redirect(then))
        return response

    async def _sign_out(self, request: Request) -> Response:
        response = _redirect(_HOME)
        if not _is_from_elsewhere(request):
            self._sessions.end(request, response)
        return response

    def _no_page(self, request: Request) -> Response:
        raise _NotFoundError("There is no such page.")

    def _runs(self, request: Request) -> Response:
        query = query_of(request, RunsQuery)
        page = self._store.list_runs(query.filter, cursor=query.cursor, limit=query.limit)
        chosen = {name: value for name, value in request.query_params.items() if value and name != "cursor"}
        return _page(
            "runs",
            page=page,
            query=query,
            chosen=chosen,
            is_filtered=query.filter != RunFilter(),
            choices={
                "case_id": sorted({run["case_id"] for run in page.runs}),
                "emitter": sorted({name for run in page.runs for name in run["emitters"]})[:_MAX_CHOICES],
                "tool": sorted({name for run in page.runs for name in run["tools"]})[:_MAX_CHOICES],
            },
            refusals=self._refusals.latest(),
            addresses=self._addresses,
            exports=self._addresses.shell_exports(),
        )

    def _view(self, run_id: str, page: int = 1, *, late: bool = False) -> RunView:
        found = self._store.read(run_id)
        if found and not late and not was_cut(found[1]):
            return RunView(*found, found[0]["events"], page=page)
        if not (found and (run := self._store.run(run_id, late=late))):
            raise _NotFoundError("There is no such run. It may not have arrived yet, or it was deleted.")
        # Only a run's own report counts its own events: more may have arrived since the first reading.
        kept = ("sealed", "ended") if late or not found[1]["sealed"] else found[1]
        return RunView(
            run.document, run.report | {key: found[1][key] for key in kept}, run.events, page=page, late=late
        )

    def _run(self, request: Request) -> Response:
        run_id, query = request.path_params["run_id"], query_of(request, _RunQuery)
        version = self._version_of(run_id)
        view = self._view(run_id, query.page, late=query.late)
        if query.page > view.pages:
            raise _NotFoundError("The run has no such page.")
        return _page("run", run=view, version=version, download=f"{view.url}/evidence.json")

    def _event(self, request: Request) -> Response:
        view = self._view(request.path_params["run_id"], late=query_of(request, EventsQuery).late)
        wanted = request.path_params["sequence"]
        if not (event := next((event for event in view.events if str(event["sequence"]) == wanted), None)):
            raise _NotFoundError("The run has no such event.")
        return _page("event", run=view, event=event)

    def _version_of(self, run_id: str) -> int:
        return self._store.version(run_id) if is_run_id(run_id) else 0

    def _version(self, request: Request) -> Response:
        return json_response(self._version_of(request.path_params["run_id"]))

    def _download(self, request: Request) -> Response:
        run_id = request.path_params["run_id"]
        if (document := self._store.document(run_id)) is None:
            raise _NotFoundError("There is no such run.")
        return json_response(document, headers={"Content-Disposition": f'attachment; filename="{run_id}.json"'})

    def _compare(self, request: Request) -> Response:
        run_ids = [run_id.strip() for run_id in request.query_params.getlist("run") if run_id.strip()]
        if len(run_ids) not in (1, 2):
            raise QueryError("Choose two runs to compare.")
        left = self._view(run_ids[0])
        if len(run_ids) == 2:
            return _page("compare", comparison=Comparison(left, self._view(run_ids[1])))
        of_case = self._store.list_runs(RunFilter(case_id=left.document["case_id"])).runs
        return _page("choose", run=left, others=[other for other in of_case if other["run_id"] != left.run_id])
