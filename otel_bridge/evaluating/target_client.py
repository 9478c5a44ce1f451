"""Invokes a Target, ours or another maker's, and gives the run's evidence."""

import os
import secrets
import time
from collections.abc import Mapping

import httpx

from otel_bridge.display.figures import was_cut
from otel_bridge.processors.model import ids
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.query.server_source import ServerSource
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.target.protocol.invocation import INVOCATION_PATH, PROTOCOL
from otel_bridge.tokens import read_bearer_token

# The names in a registry entry.
_URL_VARIABLE, _TOKEN_FILE_VARIABLE = "AIBEAT_TARGET_URL", "AIBEAT_TARGET_TOKEN_FILE"
_BUSY_PAUSE_SECONDS = 0.2


class TargetError(Exception):
    """The Target gave no answer, or no evidence. `code` is the contract's, if it sent one."""

    def __init__(self, message: str, run_id: str, code: str = "") -> None:
        super().__init__(message)
        self.run_id, self.code = run_id, code


class TargetRun(Evidence):
    """A run's evidence, with what the invocation answered."""

    # As the agent gave it, so not redacted.
    final_response: str
    usage: Mapping[str, Json] | None


class TargetClient:
    """Thread-safe. As a context manager, it closes its connections when the block ends."""

    def __init__(self, url: str, token: str, *, timeout_seconds: float = 600) -> None:
        self._server, self._timeout_seconds = ServerSource(url, token), timeout_seconds

    @classmethod
    def from_environment(cls, *, timeout_seconds: float = 600) -> "TargetClient":
        if missing := [name for name in (_URL_VARIABLE, _TOKEN_FILE_VARIABLE) if not os.environ.get(name)]:
            raise ValueError(f"Set {' and '.join(missing)}.")
        token = read_bearer_token(os.environ[_TOKEN_FILE_VARIABLE])
        return cls(os.environ[_URL_VARIABLE], token, timeout_seconds=timeout_seconds)

    def __enter__(self) -> "TargetClient":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()

    def invoke(
        self,
        text: str,
        *,
        case_id: str = ids.UNASSIGNED_CASE,
        run_id: str | None = None,
        metadata: Mapping[str, Json] | None = None,
    ) -> TargetRun:
        """Runs the agent once. Any name will do for an id. It waits while the Target is busy. Raises TargetError."""
        run_id = ids.as_run_id(run_id or f"run-{secrets.token_hex(8)}")
        case_id = ids.as_case_id(case_id)
        body: dict[str, Json] = {"schema_version": PROTOCOL, "run_id": run_id, "case_id": case_id}
        body |= {"input": {"text": text}, "metadata": dict(metadata or {})}
        headers = {ids.RUN_HEADER: run_id, ids.CASE_HEADER: case_id}
        deadline = time.monotonic() + self._timeout_seconds
        while True:
            try:
                answer = self._ask(run_id, "POST", INVOCATION_PATH, json=body, headers=headers)
                break
            except TargetError as error:
                # No other refusal is sure to have left the agent alone.
                if error.code != "target_busy" or time.monotonic() > deadline:
                    raise
                time.sleep(_BUSY_PAUSE_SECONDS)
        if "evidence_ref" not in answer:
            raise TargetError(f"{self._server.name} ran {run_id}, but gives no evidence: it is an L1 Target.", run_id)
        run = self._read(run_id)
        run.final_response, run.usage = answer.get("final_response", ""), answer.get("usage")
        return run

    def evidence(self, run_id: str) -> Evidence:
        """Of an earlier run, such as one that failed."""
        return self._read(ids.as_run_id(run_id))

    def _read(self, run_id: str) -> TargetRun:
        document = self._ask(run_id, "GET", f"/v1/evidence/{run_id}")
        try:
            report = self._ask(run_id, "GET", f"/v1/runs/{run_id}/report")
        except TargetError as error:
            # The report is no part of the contract.
            if error.code != "not_found":
                raise
            return TargetRun(document)
        events = self._ask(run_id, "GET", f"/v1/runs/{run_id}/events")["events"] if was_cut(report) else None
        return TargetRun(document, report, events=events, fingerprints=self._server.fingerprints)

    def _ask(self, run_id: str, method: str, path: str, **options: Json) -> dict[str, Json]:
        try:
            response = self._server.send(
                method, path, timeout=httpx.Timeout(self._timeout_seconds, connect=10), **options
            )
        except ValueError as error:
            raise TargetError(str(error), run_id) from None
        body = body if isinstance(body := decoded(response.text), dict) else {}
        if response.status_code == 200 and body:
            return body
        fault = fault if isinstance(fault := body.get("error"), dict) else {}
        code = str(fault.get("code", "not_found" if response.status_code == 404 else ""))
        said = ascii(f"{code}: {fault.get('message', '')}"[:300])
        raise TargetError(
            f"{self._server.name} answered {path} with status {response.status_code}, {said}", run_id, code
        )
