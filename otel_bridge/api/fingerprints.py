"""Tells the fingerprints of a value, so that a caller can find it where it was masked."""

from pydantic import Field, ValidationError
from starlette.requests import Request

from otel_bridge.api.queries import Query, QueryError
from otel_bridge.questions.sought import MAX_VALUE_CHARS

_MAX_BODY_BYTES = 1 << 20


class FingerprintsQuery(Query):
    """It is the request's body, since an address may reach a log."""

    value: str = Field(min_length=1, max_length=MAX_VALUE_CHARS, repr=False)


async def value_asked_for(request: Request) -> str:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _MAX_BODY_BYTES:
            raise QueryError(f"The body is over {_MAX_BODY_BYTES >> 20} MiB.")
    try:
        return FingerprintsQuery.model_validate_json(body).value
    except ValidationError:
        raise QueryError(f'Send {{"value": TEXT}}, with 1 to {MAX_VALUE_CHARS:,} characters.') from None
