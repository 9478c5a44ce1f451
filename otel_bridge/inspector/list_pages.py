"""The list of runs."""

from starlette.requests import Request
from starlette.responses import Response

from otel_bridge.api.queries import RunsQuery
from otel_bridge.inspector.addressing import asked
from otel_bridge.inspector.rendering import page
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.receiver.refusals import Refusals
from otel_bridge.store import RunFilter, Store

_MAX_CHOICES = 200


class ListPages:
    def __init__(self, store: Store, addresses: Addresses, refusals: Refusals) -> None:
        self._store, self._addresses, self._refusals = store, addresses, refusals

    def runs(self, request: Request) -> Response:
        query = asked(request, RunsQuery)
        found = self._store.list_runs(query.filter, cursor=query.cursor, limit=query.limit)
        chosen = {name: value for name, value in request.query_params.items() if value and name != "cursor"}
        return page(
            "runs",
            page=found,
            query=query,
            chosen=chosen,
            beside=chosen.get("beside"),
            is_filtered=query.filter != RunFilter(),
            choices={
                "case_id": sorted({run["case_id"] for run in found.runs}),
                "emitter": sorted({name for run in found.runs for name in run["emitters"]})[:_MAX_CHOICES],
                "tool": sorted({name for run in found.runs for name in run["tools"]})[:_MAX_CHOICES],
            },
            refusals=self._refusals.latest(),
            addresses=self._addresses,
        )
