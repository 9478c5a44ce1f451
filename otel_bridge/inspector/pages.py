"""The inspector's routes. All but signing in need a session, or the bearer token."""

from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl, quote, urlencode

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from otel_bridge.api.queries import QueryError
from otel_bridge.api.routes import unauthorized
from otel_bridge.inspector.addressing import NotFoundError
from otel_bridge.inspector.list_pages import ListPages
from otel_bridge.inspector.rendering import page, redirect
from otel_bridge.inspector.run_pages import RunPages
from otel_bridge.inspector.sessions import ROOT, Sessions
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.receiver.refusals import Refusals
from otel_bridge.store import Store, StoreUnavailableError
from otel_bridge.web.blocking import in_thread
from otel_bridge.web.bounded_body import read_within

_HOME = f"{ROOT}/"
_MAX_FORM_BYTES = 16384
_Page = Callable[[Request], Response]


def _sign_in_page(then: str = _HOME, fault: str = "", status: int = 401) -> Response:
    return page("sign-in", status, then=then, fault=fault, signed_in=False)


def _no_page(request: Request) -> Response:
    raise NotFoundError("There is no such page.")


def _route(path: str, answer: _Page, method: str = "GET") -> Route:
    """`answer` may block. Its faults become pages."""

    async def endpoint(request: Request) -> Response:
        try:
            return await in_thread(answer, request)
        except QueryError as error:
            return page("fault", 400, heading="That can't be shown", message=str(error))
        except NotFoundError as error:
            return page("fault", 404, heading="Not found", message=str(error), run_url=error.run_url)
        except StoreUnavailableError:
            return page("fault", 503, heading="The store is unavailable", message="Nothing was done. Try again soon.")

    return Route(path, endpoint, methods=[method])


def _is_from_elsewhere(request: Request) -> bool:
    """To SameSite, another port of this host is the same site."""
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


class Inspector:
    def __init__(self, store: Store, token: str, addresses: Addresses, refusals: Refusals) -> None:
        self._addresses, self._sessions = addresses, Sessions(token, store)
        self._lists, self._runs = ListPages(store, addresses, refusals), RunPages(store)

    def sign_in_link(self) -> str:
        """It works once, so show it to a person and write it to no log."""
        return f"{self._addresses.api_url}{ROOT}/sign-in?code={self._sessions.new_code()}"

    def routes(self) -> list[BaseRoute]:
        private: dict[str, _Page] = {
            "/": self._lists.runs,
            "/suggestions": self._lists.suggestions,
            "/suites": self._lists.suites,
            "/export": self._lists.export,
            "/compare": self._runs.compare,
            "/runs/{run_id}": self._runs.run,
            "/runs/{run_id}/events/{event}": self._runs.event,
            "/runs/{run_id}/find/{event}": self._runs.find_event,
            "/runs/{run_id}/version": self._runs.version,
            "/runs/{run_id}/evidence.json": self._runs.download,
            "/{rest:path}": _no_page,
        }
        return [
            _route("/", self._front_door),
            _route(ROOT, self._front_door),
            _route(f"{ROOT}/sign-in", self._follow_link),
            Route(f"{ROOT}/sign-in", self._sign_in, methods=["POST"]),
            _route(f"{ROOT}/sign-out", self._sign_out, "POST"),
            *(_route(ROOT + path, partial(self._if_admitted, answer)) for path, answer in private.items()),
        ]

    def _if_admitted(self, answer: _Page, request: Request) -> Response:
        if self._sessions.admits(request):
            return answer(request)
        query = urlencode(request.query_params.multi_items())
        return _sign_in_page(quote(request.scope["path"]) + (f"?{query}" if query else ""))

    def _front_door(self, request: Request) -> Response:
        is_welcome = "text/html" in request.headers.get("accept", "") or self._sessions.admits(request)
        return redirect(_HOME) if is_welcome else unauthorized()

    def _follow_link(self, request: Request) -> Response:
        response, code = redirect(_HOME), request.query_params.get("code", "")
        if request.method == "GET" and self._sessions.redeem(code):
            self._sessions.begin(request, response)
        elif not self._sessions.admits(request):
            return _sign_in_page(fault="That link was already used, or has expired." if code else "")
        return response

    async def _sign_in(self, request: Request) -> Response:
        if _is_from_elsewhere(request):
            return _sign_in_page(fault="Sign in from this page.", status=403)
        try:
            body = await read_within(request.stream(), _MAX_FORM_BYTES)
        except ClientDisconnect:
            return _sign_in_page()
        if body is None:
            return _sign_in_page(fault="That is too long for a token.", status=413)
        form = dict(parse_qsl(body.decode(errors="replace")))
        then = form["then"] if form.get("then", "").startswith(_HOME) else _HOME
        if not self._sessions.is_token(form.get("token", "")):
            return _sign_in_page(then, "That is not this bridge's token.")
        self._sessions.begin(request, response := redirect(then))
        return response

    def _sign_out(self, request: Request) -> Response:
        response = redirect(_HOME)
        if not _is_from_elsewhere(request):
            self._sessions.end(request, response)
        return response
