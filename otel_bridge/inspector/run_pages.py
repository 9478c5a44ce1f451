"""The pages of one run, of one event, and of two runs compared."""

from urllib.parse import urlencode

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from otel_bridge.api.queries import EventsQuery, QueryError
from otel_bridge.display.figures import was_cut
from otel_bridge.inspector.addressing import NotFoundError, asked
from otel_bridge.inspector.comparison_view import ComparisonView
from otel_bridge.inspector.event_links import sequence_at
from otel_bridge.inspector.rendering import page, redirect
from otel_bridge.inspector.run_view import RunView
from otel_bridge.inspector.sessions import ROOT
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.ids import as_run_id
from otel_bridge.store import Store
from otel_bridge.web.replies import json_response

_NO_RUN = "There is no such run. It may not have arrived yet, or it was deleted."
_NO_EVENT = "The run has no such event. If it had, the event has changed since, as when a secret in it was masked."


class _RunQuery(EventsQuery):
    page: int = Field(1, ge=1)


class RunPages:
    def __init__(self, store: Store) -> None:
        self._store = store

    def run(self, request: Request) -> Response:
        run_id, query = request.path_params["run_id"], asked(request, _RunQuery)
        version = self._store.version(run_id)
        view = self._view(run_id, query.page, late=query.late)
        if query.page > len(view.pages):
            raise NotFoundError("The run has no such page.", view.url)
        return page("run", run=view, version=version, download=f"{view.url}/evidence.json")

    def event(self, request: Request) -> Response:
        view, event = self._event(request)
        return page("event", run=view, event=event)

    def find_event(self, request: Request) -> Response:
        """For a link whose event has moved to another span or page."""
        view, event = self._event(request)
        return redirect(view.link(event["sequence"], from_elsewhere=True))

    def version(self, request: Request) -> Response:
        return json_response(self._store.version(request.path_params["run_id"]))

    def download(self, request: Request) -> Response:
        run_id = request.path_params["run_id"]
        if (document := self._store.document(run_id)) is None:
            raise NotFoundError(_NO_RUN)
        return json_response(
            document, headers={"Content-Disposition": f'attachment; filename="{as_run_id(run_id)}.json"'}
        )

    def compare(self, request: Request) -> Response:
        run_ids = [run_id.strip() for run_id in request.query_params.getlist("run") if run_id.strip()]
        if len(run_ids) not in (1, 2):
            raise QueryError("Choose two runs to compare.")
        left = self._view(run_ids[0])
        if len(run_ids) == 1:
            return redirect(f"{ROOT}/?{urlencode({'case_id': left.document['case_id'], 'beside': left.run_id})}")
        return page("compare", view=ComparisonView(left, self._view(run_ids[1])))

    def _event(self, request: Request) -> tuple[RunView, Event]:
        view = self._view(request.path_params["run_id"], late=asked(request, EventsQuery).late)
        name = request.path_params["event"]
        wanted = (name, str(sequence_at(name, view.anchors)))
        if not (event := next((event for event in view.events if str(event["sequence"]) in wanted), None)):
            raise NotFoundError(_NO_EVENT, view.url)
        return view, event

    def _view(self, run_id: str, number: int = 1, *, late: bool = False) -> RunView:
        found = self._store.read(run_id)
        if found and not late and not was_cut(found[1]):
            return RunView(*found, found[0]["events"], page=number)
        if not (found and (run := self._store.run(run_id, late=late))):
            raise NotFoundError(_NO_RUN)
        # Only a run's own report counts its own events: more may have arrived since the first reading.
        kept = ("sealed", "ended") if late or not found[1]["sealed"] else found[1]
        report = run.report | {key: found[1][key] for key in kept}
        return RunView(run.document, report, run.events, page=number, late=late)
