"""The walk through a Target: health, one run, its evidence, and then each guard."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.target.protocol.invocation import INVOCATION_PATH, PROTOCOL, Invocation
from otel_bridge.verification.busy import check_busy
from otel_bridge.verification.caller import (
    CASE_ID,
    BreachError,
    Caller,
    TargetRequest,
    UndecidedError,
    new_run_id,
    shown,
)
from otel_bridge.verification.guards import Guard, guards

# The caller's trace context may be any text, and a word that only contains a forbidden one is allowed.
_METADATA = {"traceparent": "00-not-a-trace", "monkey": {"statement": [1]}}


@dataclass(frozen=True)
class CheckResult:
    name: str
    outcome: Literal["pass", "fail", "skip"]
    detail: str


def verify(caller: Caller, *, fills_target: bool = True, failing_input: str | None = None) -> Iterator[CheckResult]:
    """A result for each check, as it is made. It stops early where the Target can't be reached or refuses the token."""
    walk = _Walk(caller)
    yield _result("health", walk.health)
    if not walk.is_reachable:
        return
    yield _result("invocation", walk.invocation)
    if not walk.takes_token:
        return
    yield _result("evidence", walk.evidence)
    for guard in guards(caller, walk.run_id):
        yield _result(guard.code, partial(walk.guard, guard))
    yield _result("run_id_reused", walk.reuse)
    yield _result("target_busy", partial(walk.busy, fills_target))
    yield _result("target_execution_failed", partial(walk.failure, failing_input))
    yield _result("response_headers", walk.headers)


def _result(name: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(name, "pass", check())
    except BreachError as error:
        return CheckResult(name, "fail", str(error))
    except UndecidedError as error:
        return CheckResult(name, "skip", str(error))


def _expect_fields(found: Json, wanted: Mapping[str, Json], where: str = "") -> None:
    """Each wanted value is a value, or a type: then text must not be blank."""
    for key, value in wanted.items():
        actual = found.get(key) if isinstance(found, dict) else None
        if isinstance(value, type):
            if type(actual) is not value or not str(actual).strip():
                raise BreachError(f"{where}{key} is {shown(actual)}, not {'text' if value is str else 'an integer'}")
        elif actual != value:
            raise BreachError(f"{where}{key} is {shown(actual)}, not {shown(value)}")


class _Walk:
    """Each check returns what it saw, or raises BreachError or UndecidedError."""

    def __init__(self, caller: Caller) -> None:
        self.run_id = new_run_id()
        self.is_reachable, self.takes_token = False, True
        self._caller = caller
        self._health: dict[str, Json] = {}
        self._has_run = False

    def health(self) -> str:
        reply = self._caller.send(TargetRequest("/healthz", {"authorization": None}))
        self.is_reachable = True
        health = self._health = reply.expect(200, of="without a token").json
        fixed = {"status": "ok", "invocation_protocol": PROTOCOL, "invocation_path": INVOCATION_PATH}
        typed = {"target_id": str, "connector_id": str, "active_runs": int, "max_concurrent_runs": int}
        _expect_fields(health, {**fixed, **typed})
        if health.get("evidence") not in ("L1", "L2"):
            raise BreachError(f"evidence is {shown(health.get('evidence'))}, not L1 or L2")
        return f"{shown(health['target_id'])} at {health['evidence']}, {health['max_concurrent_runs']} run(s) at once"

    def invocation(self) -> str:
        caller, run_id, health = self._caller, self.run_id, self._health
        reply = caller.send(caller.invocation(run_id=run_id, metadata=_METADATA))
        if reply.status == 401:
            self.takes_token = False
            raise BreachError("the Target refuses this token")
        answer = reply.expect(200).json
        self._has_run = True
        ids = {"run_id": run_id, "case_id": CASE_ID, "task_id": Invocation(run_id, CASE_ID, "", {}).task_id}
        reference = None if health.get("evidence") == "L1" else f"/v1/evidence/{run_id}"
        fixed = {"schema_version": PROTOCOL, "status": "completed", "evidence_ref": reference}
        _expect_fields(answer, {**fixed, **ids, "final_response": str})
        own = {"target_id": health.get("target_id", str), "connector_id": health.get("connector_id", str)}
        _expect_fields(answer.get("metadata"), own | {"evidence_level": health.get("evidence", str)}, "metadata.")
        return f"{run_id} completed"

    def evidence(self) -> str:
        self._need_run()
        reply = self._caller.get(f"/v1/evidence/{self.run_id}")
        if self._health.get("evidence") == "L1":
            reply.expect(404, "not_found", of="at L1")
            return "none, as it should be at L1"
        if faults := faults_of(reply.expect(200).body):
            raise BreachError(faults[0] + (f", and {len(faults) - 1} more" if faults[1:] else ""))
        _expect_fields(document := reply.json, {"run_id": self.run_id, "case_id": CASE_ID})
        if self._caller.token.encode() in reply.body:
            raise BreachError("the document holds the Target's token")
        events = document["events"]
        counts = Counter(event["type"] for event in events)
        gaps = {
            event["data"]["name"]
            for event in events
            if event["type"] == "lifecycle" and event["data"]["attributes"].get("otel.degraded")
        }
        summary = f"valid, with {counts['message']} message(s) and {counts['tool.call']} tool call(s)"
        return f"{summary}, but it reports gaps: {shown(sorted(gaps))}" if gaps else summary

    def guard(self, guard: Guard) -> str:
        for fault, request in guard.requests.items():
            self._caller.send(request).expect(guard.status, guard.code, of=fault)
        return f"{guard.status} for {len(guard.requests)} request(s)"

    def reuse(self) -> str:
        self._need_run()
        for case_id in (CASE_ID, "case-other"):
            again = self._caller.invocation(run_id=self.run_id, case_id=case_id)
            self._caller.send(again).expect(409, "run_id_reused", of=f"the same run for {case_id}")
        return "409 for 2 request(s)"

    def busy(self, fills_target: bool) -> str:
        self._need_run()
        if not fills_target:
            raise UndecidedError("left out by --no-busy")
        if not isinstance(places := self._health.get("max_concurrent_runs"), int) or places < 1:
            raise UndecidedError("/healthz doesn't say how many runs the Target takes")
        return check_busy(self._caller, places)

    def failure(self, failing_input: str | None) -> str:
        if failing_input is None:
            raise UndecidedError("give --failing-input, a text on which the agent fails")
        request = self._caller.invocation(input={"text": failing_input})
        self._caller.send(request).expect(502, "target_execution_failed")
        self._caller.send(request).expect(409, "run_id_reused", of="the failed run, sent again")
        return "502, and the id stays used"

    def headers(self) -> str:
        if lacking := self._caller.lacking:
            raise BreachError("; ".join(f"a {status} answer lacks {header}" for header, status in lacking.items()))
        return "no-store and nosniff on every answer"

    def _need_run(self) -> None:
        if not self._has_run:
            raise UndecidedError("no run completed")
