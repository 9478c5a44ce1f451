"""The pages about many runs: the list, its export, and two suites side by side."""

from dataclasses import replace

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from otel_bridge.api.queries import Query, QueryError, SuitesQuery
from otel_bridge.export.formats import FORMATS
from otel_bridge.inspector.addressing import asked
from otel_bridge.inspector.archive import zipped
from otel_bridge.inspector.list_address import ListAddress
from otel_bridge.inspector.list_rows import ListRows
from otel_bridge.inspector.rendering import page
from otel_bridge.query.run_set import RunSet
from otel_bridge.query.sources import StoreSource
from otel_bridge.query.suites import OUTCOME_MEANINGS
from otel_bridge.questions.facets import FLAGS
from otel_bridge.questions.run_filter import CHOICES, RunFilter, RunTotals
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.receiver.refusals import Refusals
from otel_bridge.store import Store
from otel_bridge.store.listing import MAX_PAGE, Page
from otel_bridge.web.replies import SAFE_HEADERS, json_response

# Each run that holds a text is assembled to be sure of it, so no more are counted.
_MAX_SIGHTED = 500


class _Paging(Query):
    limit: int = Field(50, ge=1, le=MAX_PAGE)
    cursor: int | None = Field(None, ge=0, lt=2**63)


class ListPages:
    def __init__(self, store: Store, addresses: Addresses, refusals: Refusals) -> None:
        self._store, self._addresses, self._refusals = store, addresses, refusals
        self._source = StoreSource(store)

    def runs(self, request: Request) -> Response:
        # `beside` is a run, to which the list offers each of its own for a comparison.
        address, paging = ListAddress(request.query_params, kept=("limit", "beside")), asked(request, _Paging)
        is_another_page = address.wanted.unjudged or paging.cursor is not None
        wanted, first = self._first_matches(address.wanted, 1 if is_another_page else paging.limit)
        shown = self._store.list_runs(wanted, cursor=paging.cursor, limit=paging.limit) if is_another_page else first
        totals, is_counted_out = self._totals(replace(wanted, unjudged=False), first)
        return page(
            "runs",
            address=address,
            is_loosened=wanted != address.wanted,
            page=shown,
            is_first_page=paging.cursor is None,
            totals=totals,
            or_more="" if is_counted_out else "+",
            row_of=ListRows(address).row,
            flag_meanings=FLAGS,
            choices=CHOICES,
            formats=FORMATS,
            refusals=self._refusals.latest(),
            addresses=self._addresses,
        )

    def suggestions(self, request: Request) -> Response:
        """Apart from the list, since finding them goes through all runs."""
        names = self._store.suggestions()
        suites = [f"{key}={name}" for key in ("model", "agent") for name in names[key]] + names["label"]
        return json_response(names | {"suite": suites})

    def suites(self, request: Request) -> Response:
        sides = {
            key: [value for value in request.query_params.getlist(key) if value] for key in ("left", "right", "by")
        }
        comparison, fault = None, ""
        if sides["left"] or sides["right"]:
            try:
                comparison = asked(request, SuitesQuery).compare(RunSet([self._source]))
            except QueryError as error:
                fault = str(error)
        address = ListAddress(request.query_params)
        return page(
            "suites", address=address, sides=sides, comparison=comparison, fault=fault, meanings=OUTCOME_MEANINGS
        )

    def export(self, request: Request) -> Response:
        """All pages of the list, streamed."""
        address, name = ListAddress(request.query_params), request.query_params.get("format", "")
        if faults := address.faults | (
            {} if name in FORMATS else {"format": f"it must be one of {', '.join(FORMATS)}"}
        ):
            raise QueryError("; ".join(f"{field}: {fault}" for field, fault in faults.items()))
        form, runs = FORMATS[name], RunSet([self._source], self._first_matches(address.wanted, 1)[0])
        if form.is_folder:
            content = zipped((f"{evidence.run_id}{form.suffix}", form.encode(evidence)) for evidence in runs)
            suffix, media_type = ".zip", "application/zip"
        else:
            content, suffix, media_type = form.stream(runs), form.suffix, form.media_type
        saving = {"Content-Disposition": f'attachment; filename="runs-{name}{suffix}"'}
        return StreamingResponse(content, headers=SAFE_HEADERS | saving, media_type=media_type)

    def _first_matches(self, wanted: RunFilter, limit: int) -> tuple[RunFilter, Page]:
        """Where the names as they were typed find no run, part of each is enough. Gives the filter that was used."""
        matching = replace(wanted, unjudged=False)
        exact = self._store.list_runs(matching, limit=limit)
        if exact.runs or matching.loosened() == matching:
            return wanted, exact
        loose = self._store.list_runs(matching.loosened(), limit=limit)
        return (wanted.loosened(), loose) if loose.runs else (wanted, exact)

    def _totals(self, wanted: RunFilter, first: Page) -> tuple[RunTotals, bool]:
        """Also whether every run that matches is counted."""
        if first.cursor is not None and not wanted.sought:
            return self._store.totals(wanted), True
        counted = first if first.cursor is None else self._store.list_runs(wanted, limit=_MAX_SIGHTED)
        totals = RunTotals(unjudged=self._store.count_unjudged(wanted))
        for summary in counted.runs:
            totals.add(summary)
        return totals, counted.cursor is None
