"""Reads runs through the API of a running bridge."""

import ssl
from collections.abc import Collection, Iterator
from typing import Any

import httpx
import msgspec

from otel_bridge.query.sources import NoEvidenceError, Object, Source
from otel_bridge.questions.run_filter import RunFilter, RunTotals
from otel_bridge.questions.summary import Summary
from otel_bridge.web import is_loopback

_TIMEOUT = httpx.Timeout(120, connect=10)


class ServerSource(Source):
    def __init__(self, url: str, token: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise ValueError("The address must be like http://127.0.0.1:8091")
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
        self.close()

    def close(self) -> None:
        self._client.close()

    def summaries(self, wanted: RunFilter, page_size: int) -> Iterator[Summary]:
        page = self._list(wanted, "runs", limit=page_size)
        yield from page["runs"]
        while page["next_cursor"] is not None:
            page = self._list(wanted, "runs", limit=page_size, cursor=page["next_cursor"])
            yield from page["runs"]

    def totals(self, wanted: RunFilter) -> RunTotals:
        return RunTotals(**self._list(wanted, "totals", limit=1, totals=True)["totals"])

    def count_unjudged(self, wanted: RunFilter) -> int:
        return int(self._list(wanted, "unjudged", limit=1)["unjudged"]) if wanted.asks_about_content else 0

    def _list(self, wanted: RunFilter, key: str, **paging: int) -> Object:
        if wanted.sought:
            # An address may reach a log.
            return self._answer(self.send("POST", "/v1/searches", json=wanted.given | paging), key)
        return self._get("/v1/runs", key, wanted.given | paging)

    def has(self, run_id: str) -> bool:
        """Reading it will tell, at no further cost."""
        return True

    def read(self, run_id: str) -> tuple[Object, Object]:
        return self._get(f"/v1/evidence/{run_id}", "events"), self._get(f"/v1/runs/{run_id}/report", "findings")

    def events(self, run_id: str) -> list[Object]:
        events: list[Object] = self._get(f"/v1/runs/{run_id}/events", "events")["events"]
        return events

    def fingerprints(self, value: str) -> Collection[str]:
        response = self.send("POST", "/v1/fingerprints", json={"value": value})
        # Another maker's Target has no such route.
        return () if response.status_code == 404 else self._answer(response, "fingerprints")["fingerprints"]

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Raises ValueError if no answer comes, or the token is refused."""
        try:
            response = self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise ValueError(f"Can't read from {self.name}: {error or type(error).__name__}") from None
        if response.status_code == 401:
            raise ValueError(f"{self.name} refused the token.")
        return response

    def _get(self, path: str, key: str, parameters: Object | None = None) -> Object:
        return self._answer(self.send("GET", path, params=parameters), key)

    def _answer(self, response: httpx.Response, key: str) -> Object:
        """Its body, which must have `key`."""
        path = response.url.path
        if response.status_code == 404:
            advice = "Check the run's id, and that this is the API's port."
            raise NoEvidenceError(f"There is no {path} at {self.name}. {advice}")
        if response.status_code != 200:
            raise ValueError(f"{self.name} answered {path} with status {response.status_code}.")
        try:
            if key in (answer := msgspec.json.decode(response.content, type=Object)):
                return answer
        except msgspec.DecodeError:
            pass
        raise ValueError(f"{self.name} does not answer {path} as this version of otel-bridge does.")
