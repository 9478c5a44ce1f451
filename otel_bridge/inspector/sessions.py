"""Who may see the pages.

The token never enters a link or a cookie. A link holds a code that works once. A cookie holds a signed expiry time,
so it works on every replica and after a restart, stops working when the token changes, and opens only the pages.
The store keeps the sessions that were signed out, so that copies of their cookies work nowhere.
"""

import hmac
import secrets
import time
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response

from otel_bridge.store import Store
from otel_bridge.web.replies import has_token, is_bearer

ROOT = "/ui"
LIFETIME_SECONDS = 24 * 3600


class Sessions:
    """`admits` and `end` use the store, so they block, and may raise StoreUnavailableError."""

    def __init__(self, token: str, store: Store, clock: Callable[[], float] = time.time) -> None:
        self._token, self._sign_outs, self._clock = token, store.sign_outs, clock
        # With the store's key in it, a cookie is of no use for guessing a weak token.
        self._key = hmac.digest(store.key, b"inspector:" + token.encode(), "sha256")
        # Browsers share cookies between the ports of a host, so each bridge needs a name of its own.
        self._cookie = f"otel_bridge_{self._sign('name')[:10]}"
        # When each unused code expires, by its signature.
        self._codes: dict[str, float] = {}

    def new_code(self) -> str:
        code = secrets.token_urlsafe(18)
        self._codes[self._sign(f"code:{code}")] = self._clock() + LIFETIME_SECONDS
        return code

    def redeem(self, code: str) -> bool:
        return self._codes.pop(self._sign(f"code:{code}"), 0) > self._clock()

    def is_token(self, given: str) -> bool:
        return is_bearer(f"Bearer {given}", self._token)

    def admits(self, request: Request) -> bool:
        session = self._session(request)
        return has_token(request, self._token) or (session is not None and not self._sign_outs.has(session))

    def begin(self, request: Request, response: Response) -> None:
        session = f"{int(self._clock()) + LIFETIME_SECONDS}.{secrets.token_hex(8)}"
        response.set_cookie(
            self._cookie,
            f"{session}.{self._sign(f'session:{session}')}",
            max_age=LIFETIME_SECONDS,
            # The pages of other local servers then don't get it.
            path=ROOT,
            secure=request.scope["scheme"] == "https" or request.headers.get("x-forwarded-proto") == "https",
            httponly=True,
            samesite="lax",
        )

    def end(self, request: Request, response: Response) -> None:
        if session := self._session(request):
            self._sign_outs.add(session, _expiry(session) * 1000)
            response.delete_cookie(self._cookie, path=ROOT, httponly=True)

    def _session(self, request: Request) -> str | None:
        session, _, signature = request.cookies.get(self._cookie, "").rpartition(".")
        is_ours = hmac.compare_digest(signature.encode(), self._sign(f"session:{session}").encode())
        return session if is_ours and _expiry(session) > self._clock() else None

    def _sign(self, message: str) -> str:
        return hmac.digest(self._key, message.encode(), "sha256").hex()


def _expiry(session: str) -> int:
    return int(session.partition(".")[0])
