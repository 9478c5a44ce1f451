"""The query parameters of the read routes."""

from datetime import datetime, timezone
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from otel_bridge.store import RunFilter
from otel_bridge.store.listing import MAX_PAGE

if TYPE_CHECKING:
    from starlette.requests import Request

MAX_WAIT_SECONDS = 300


class QueryError(ValueError):
    """Names the parameter that is wrong."""


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(timezone.utc) if moment.tzinfo else moment
    except OverflowError:
        raise ValueError("the time is out of range") from None


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class RunsQuery(Query):
    limit: int = Field(50, ge=1, le=MAX_PAGE, description="Runs a page.")
    cursor: int | None = Field(None, ge=0, lt=2**63, description="The `next_cursor` of the page before.")
    status: Literal["captured", "partial", "missing", "unknown"] | None = Field(None, description="Capture status.")
    case_id: str | None = Field(None, description="Only runs of this case.")
    emitter: str | None = Field(None, description="Only runs with this emitter, named as in the list.")
    tool: str | None = Field(None, description="Only runs that called this tool.")
    since: Moment | None = Field(None, description="Only runs that started at or after this time. UTC by default.")
    until: Moment | None = Field(None, description="Only runs that started before this time. UTC by default.")

    @property
    def filter(self) -> RunFilter:
        since, until = (
            moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z" if moment else None
            for moment in (self.since, self.until)
        )
        return RunFilter(self.status, self.case_id, self.emitter, self.tool, since, until)


class EvidenceQuery(Query):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the run to end.")


class EventsQuery(Query):
    late: bool = Field(False, description="For a sealed run, include what arrived after the seal.")


Q = TypeVar("Q", bound=Query)


def query_of(request: "Request", kind: type[Q]) -> Q:
    """An empty parameter, as a form sends it, counts as absent."""
    try:
        return kind.model_validate({name: value for name, value in request.query_params.items() if value})
    except ValidationError as error:
        fault = error.errors()[0]
        raise QueryError(f"{fault['loc'][0]}: {fault['msg']}") from None
