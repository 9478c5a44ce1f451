"""Reads runs in one way from a store, a server or OTLP files."""

import heapq
import ssl
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Protocol

import httpx
import msgspec

from otel_bridge.api.queries import RunsQuery
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.store import Store
from otel_bridge.store.listing import MAX_PAGE, Summary, summarise
from otel_bridge.web import is_loopback

Object = dict[str, Json]
_EVERY_RUN = RunsQuery.model_validate({})
_TIMEOUT = httpx.Timeout(120, connect=10)


class Source(Protocol):
    """Its methods raise ValueError or StoreError, with a message for the user."""

    name: str

    def summaries(self, query: RunsQuery) -> Iterator[Summary]:
        """Newest first, through all pages."""

    def has(self, run_id: str) -> bool: ...

    def read(self, run_id: str) -> tuple[Object, Object]:
        """The document and the report."""

    def events(self, run_id: str) -> list[Object]:
        """Uncut."""


def newest_runs(sources: Sequence[Source], limit: int, query: RunsQuery = _EVERY_RUN) -> list[tuple[Source, Summary]]:
    paged = query.model_copy(update={"limit": min(limit, MAX_PAGE)})
    lists = [zip(repeat(source), source.summaries(paged)) for source in sources]
    return list(islice(heapq.merge(*lists, key=lambda pair: pair[1].get("received_at", ""), reverse=True), limit))


class StoreSource:
    def __init__(self, store: Store, location: Path | str) -> None:
        # A database's URL may hold a password.
        self._store, self.name = store, str(location) if isinstance(location, Path) else "the database"

    def summaries(self, query: RunsQuery) -> Iterator[Summary]:
        page = self._store.list_runs(query.filter, limit=query.limit)
        yield from page.runs
        while page.cursor is not None:
            page = self._store.list_runs(query.filter, cursor=page.cursor, limit=query.limit)
            yield from page.runs

    def has(self, run_id: str) -> bool:
        return bool(self._store.version(run_id))

    def read(self, run_id: str) -> tuple[Object, Object]:
        if not (found := self._store.read(run_id)):
            raise _no_evidence(run_id, self)
        return found

    def events(self, run_id: str) -> list[Object]:
        if not (run := self._store.run(run_id)):
            raise _no_evidence(run_id, self)
        return run.events


def _no_evidence(run_id: str, source: Source) -> ValueError:
    return ValueError(f"There is no evidence of {run_id} in {source.name}.")


class FileSource:
    name = "these files"

    def __init__(self, runs: Iterable[Run]) -> None:
        """`runs` are in order of their start."""
        self._runs = {run.run_id: run for run in runs}

    def summaries(self, query: RunsQuery) -> Iterator[Summary]:
        return filter(query.filter.accepts, (summarise(*self.read(run_id)) for run_id in reversed(self._runs)))

    def has(self, run_id: str) -> bool:
        return run_id in self._runs

    def read(self, run_id: str) -> tuple[Object, Object]:
        return self._runs[run_id].document, self._runs[run_id].report

    def events(self, run_id: str) -> list[Object]:
        return self._runs[run_id].events


class ServerSource:
    def __init__(self, url: str, token: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise ValueError("--url must be like http://127.0.0.1:8091")
        self.name = str(address.copy_with(query=None, fragment=None))
        self._client = httpx.Client(
            base_url=self.name,
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT,
            verify=ssl.create_default_context(),
            # A proxy can't reach this machine's loopback, and has no use for its token.
            trust_env=not is_loopback(address.host),
        )

    def __enter__(self) -> "ServerSource":
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def summaries(self, query: RunsQuery) -> Iterator[Summary]:
        parameters = query.model_dump(mode="json", exclude_none=True)
        page = self._get("/v1/runs", "runs", parameters)
        yield from page["runs"]
        while page["next_cursor"] is not None:
            page = self._get("/v1/runs", "runs", parameters | {"cursor": page["next_cursor"]})
            yield from page["runs"]

    def has(self, run_id: str) -> bool:
        """Reading it will tell, at no further cost."""
        return True

    def read(self, run_id: str) -> tuple[Object, Object]:
        return self._get(f"/v1/evidence/{run_id}", "events"), self._get(f"/v1/runs/{run_id}/report", "findings")

    def events(self, run_id: str) -> list[Object]:
        events: list[Object] = self._get(f"/v1/runs/{run_id}/events", "events")["events"]
        return events

    def _get(self, path: str, key: str, parameters: Object | None = None) -> Object:
        """The answer, which must have `key`."""
        try:
            response = self._client.get(path, params=parameters)
        except httpx.HTTPError as error:
            raise ValueError(f"Can't read from {self.name}: {error or type(error).__name__}") from None
        if response.status_code == 401:
            raise ValueError(f"{self.name} refused the token.")
        if response.status_code == 404:
            raise ValueError(f"There is no {path} at {self.name}. Check the run's id, and that this is the API's port.")
        if response.status_code != 200:
            raise ValueError(f"{self.name} answered {path} with status {response.status_code}.")
        try:
            if key in (answer := msgspec.json.decode(response.content, type=Object)):
                return answer
        except msgspec.DecodeError:
            pass
        raise ValueError(f"{self.name} does not answer {path} as otel-bridge does.")
