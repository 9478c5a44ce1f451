"""Fills the templates. A page carries its own style and script, and its policy allows nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup
from starlette.responses import HTMLResponse, RedirectResponse, Response

from otel_bridge.display import figures
from otel_bridge.display.visible_text import as_text
from otel_bridge.inspector import cards, markup
from otel_bridge.inspector.comparison_view import ComparisonView
from otel_bridge.inspector.run_view import RunView
from otel_bridge.inspector.sessions import ROOT
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.web.replies import SAFE_HEADERS


@cache
def _asset(name: str) -> str:
    return (files("otel_bridge.inspector") / "static" / name).read_text(encoding="utf-8")


def _allowed(name: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()}'"


@cache
def security_policy(*, is_served: bool) -> str:
    own = f"default-src 'none'; style-src {_allowed('inspector.css')}; script-src {_allowed('inspector.js')}"
    rest = "connect-src 'self'; form-action 'self'; frame-ancestors 'none'" if is_served else "form-action 'none'"
    return f"{own}; base-uri 'none'; {rest}"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("otel_bridge.inspector"),
        autoescape=True,
        finalize=markup.spelled,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        text=markup.text,
        name=markup.name,
        prose=markup.prose,
        body=markup.body,
        as_text=as_text,
        counted=figures.counted,
        clock=figures.clock,
        duration=figures.duration,
        number="{:,}".format,
    )
    # Jinja calls a filter much faster than a function.
    for each in (cards.transcript_rows, cards.lone_card, ComparisonView.sides, RunView.link):
        templates.filters[each.__name__] = each
    templates.globals.update(
        figures=figures, root=ROOT, style=Markup(_asset("inspector.css")), script=Markup(_asset("inspector.js"))
    )
    return templates


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.html").render({"policy": None, "signed_in": True} | values)


def page(template: str, status: int = 200, **values: object) -> Response:
    headers = {
        "Content-Security-Policy": security_policy(is_served=True),
        "Referrer-Policy": "no-referrer",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return HTMLResponse(render(template, **values), status, SAFE_HEADERS | headers | challenge)


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303, SAFE_HEADERS)


def standalone_page(document: dict[str, Json], report: dict[str, Json], events: list[dict[str, Json]]) -> str:
    """A run's page as a file that needs nothing else. `events` are uncut."""
    download = f"data:application/json;base64,{base64.b64encode(msgspec.json.encode(document)).decode()}"
    view = RunView(document, report, events, page=None)
    return render("run", run=view, download=Markup(download), policy=security_policy(is_served=False), signed_in=False)
