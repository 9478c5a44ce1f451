"""What a page's address asks for, and what is wrong with it."""

from urllib.parse import urlencode

from starlette.requests import Request

from otel_bridge.api.queries import Q, query_of


class NotFoundError(Exception):
    """The message says what is not there."""

    def __init__(self, message: str, run_url: str = "") -> None:
        """`run_url` leads to the run, if that is there."""
        super().__init__(message)
        self.run_url = run_url


def asked(request: Request, kind: type[Q]) -> Q:
    """Unlike the API, a page ignores parameters that it doesn't know: chat and mail programs add theirs to links."""
    known = [(name, value) for name, value in request.query_params.multi_items() if name in kind.model_fields]
    return query_of(Request({**request.scope, "query_string": urlencode(known).encode()}), kind)
