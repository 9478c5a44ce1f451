"""What the read routes are asked: their query parameters and bodies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from otel_bridge.query.run_set import OverlapError, RunSet
from otel_bridge.questions.run_filter import CHOICES, FilterError, RunFilter
from otel_bridge.questions.sought import MAX_VALUE_CHARS
from otel_bridge.store.listing import MAX_PAGE
from otel_bridge.web.bounded_body import read_within

if TYPE_CHECKING:
    from starlette.requests import Request

    from otel_bridge.query.suites import SuiteComparison

MAX_WAIT_SECONDS = 300
_MAX_BODY_BYTES = 1 << 20


class QueryError(ValueError):
    """Names the parameter that is wrong."""


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


Names = Annotated[list[str], BeforeValidator(_as_list)]


def _choices(name: str, meaning: str) -> Any:
    """The filter checks them, since it forgives letter case and spaces."""
    return Field([], description=meaning, json_schema_extra={"items": {"type": "string", "enum": [*CHOICES[name]]}})


class FilterQuery(Query):
    """Of several values one will do, but every flag must hold, and every key among the labels."""

    run: Names = Field([], description="Only runs with this in their id, or with this name.")
    case_id: Names = Field([], description="Only runs of this case. This and other names may have `*` at either end.")
    status: Names = _choices("status", "Capture status.")
    emitter: Names = Field([], description="Only runs with this emitter, named as in the list.")
    tool: Names = Field([], description="Only runs that called this tool, as it was asked for or as it ran.")
    model: Names = Field([], description="Only runs that used this model.")
    agent: Names = Field([], description="Only runs with this agent.")
    label: Names = Field([], description="Only runs with this label: `key=value`, or a key alone.")
    flag: Names = _choices("flag", "Only runs with this flag.")
    since: str | None = Field(None, description="Only runs that started at or after this time. UTC by default.")
    until: str | None = Field(None, description="Only runs that started before this time. UTC by default.")
    text: str | None = Field(None, description="Only runs that hold this text. Never put a secret in an address.")
    within: Names = _choices("within", "Where to look for the text.")

    @property
    def filter(self) -> RunFilter:
        """Raises QueryError."""
        with as_query_errors():
            return RunFilter(**self.model_dump(include={each.name for each in fields(RunFilter)}))


class RunsQuery(FilterQuery):
    unjudged: bool = Field(False, description="List the runs that could not be judged, in place of those that match.")
    totals: bool = Field(False, description="Also count the runs that match.")
    limit: int = Field(50, ge=1, le=MAX_PAGE, description="Runs a page.")
    cursor: int | None = Field(None, ge=0, lt=2**63, description="The `next_cursor` of the page before.")


class SearchQuery(RunsQuery):
    """It is the request's body, since an address may reach a log."""

    value: str | None = Field(None, repr=False, description="Only runs that hold this value, which may be a secret.")


class FingerprintsQuery(Query):
    """It is the request's body, since an address may reach a log."""

    value: str = Field(min_length=1, max_length=MAX_VALUE_CHARS, repr=False)


class SuitesQuery(FilterQuery):
    left: Names = Field(min_length=1, description="What chooses the left suite: `KEY=VALUE`, such as `model=small`.")
    right: Names = Field(min_length=1, description="What chooses the right suite.")
    by: str | None = Field(None, description="A label that pairs runs, in place of their case.")

    def compare(self, runs: RunSet) -> "SuiteComparison":
        """Raises QueryError."""
        with as_query_errors():
            common = runs.where(**self.filter.given)
            return common.selecting(self.left).compare(common.selecting(self.right), by=self.by)


@contextmanager
def as_query_errors() -> Iterator[None]:
    try:
        yield
    except (FilterError, OverlapError) as error:
        raise QueryError(str(error)) from None


class EvidenceQuery(Query):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the run to end.")


class EventsQuery(Query):
    late: bool = Field(False, description="For a sealed run, include what arrived after the seal.")


Q = TypeVar("Q", bound=Query)


def query_of(request: "Request", kind: type[Q]) -> Q:
    """An empty parameter, as a form sends it, counts as absent."""
    given: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if value:
            is_list = name in kind.model_fields and kind.model_fields[name].annotation == list[str]
            given[name] = [*given.get(name, ()), value] if is_list else value
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise QueryError(f"{fault['loc'][0]}: {fault['msg']}") from None


async def body_of(request: "Request", kind: type[Q]) -> Q:
    if (body := await read_within(request.stream(), _MAX_BODY_BYTES)) is None:
        raise QueryError(f"The body is over {_MAX_BODY_BYTES >> 20} MiB.")
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        # Nothing of the body is quoted, not even a key: it may be the secret.
        fault = error.errors()[0]
        if fault["loc"] and fault["loc"][0] in kind.model_fields:
            raise QueryError(f"{fault['loc'][0]}: {fault['msg']}") from None
        raise QueryError(f"Send a JSON object with no other keys than {', '.join(kind.model_fields)}.") from None
