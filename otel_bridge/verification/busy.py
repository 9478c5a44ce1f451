"""Fills a Target's places, and one more."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from otel_bridge.verification.caller import BreachError, Caller, TargetReply, TargetRequest, UndecidedError, new_run_id

_MAX_PLACES = 64
# Calls that began together, and all took this long, were open at the same time.
_SURELY_AT_ONCE_SECONDS = 0.5


def check_busy(caller: Caller, places: int) -> str:
    if places > _MAX_PLACES:
        raise UndecidedError(f"it would take {places + 1} runs at once")
    run_ids = [new_run_id() for _ in range(places + 1)]
    requests = [caller.invocation(run_id=run_id) for run_id in run_ids]
    gate, most_active = threading.Barrier(len(requests)), 0
    with ThreadPoolExecutor(len(requests)) as threads:
        calls = [threads.submit(_send_together, caller, request, gate) for request in requests]
        while wait(calls, timeout=0.05).not_done:
            if isinstance(active := caller.get("/healthz").json.get("active_runs"), int):
                most_active = max(most_active, active)
    replies = [call.result()[0] for call in calls]
    refused = [(request, reply) for request, reply in zip(requests, replies, strict=True) if reply.status != 200]
    if not refused:
        is_slow = min(call.result()[1] for call in calls) >= _SURELY_AT_ONCE_SECONDS
        if is_slow or most_active > places or _overlapped(caller, run_ids):
            raise BreachError(f"it took {places + 1} runs at once, though max_concurrent_runs is {places}")
        raise UndecidedError("the agent answers too fast to fill the Target; try an --input that takes longer")
    for _, reply in refused:
        reply.expect(503, "target_busy", of=f"{places + 1} runs at once")
    caller.send(refused[0][0]).expect(200, of="the refused run, sent again")
    return f"{len(refused)} of {places + 1} runs at once refused; its id stayed free"


def _send_together(caller: Caller, request: TargetRequest, gate: threading.Barrier) -> tuple[TargetReply, float]:
    """Holds the last byte back until every call is that far. Gives the reply, and the seconds it took from there."""
    body, began = request.body or b"", time.monotonic()

    def pieces() -> Iterator[bytes]:
        nonlocal began
        yield body[:-1]
        with suppress(threading.BrokenBarrierError):
            gate.wait(5)
        began = time.monotonic()
        yield body[-1:]

    return caller.send(request, pieces()), time.monotonic() - began


def _overlapped(caller: Caller, run_ids: list[str]) -> bool:
    documents = [caller.get(f"/v1/evidence/{run_id}").json for run_id in run_ids]
    starts, ends = ([str(document.get(key, "")) for document in documents] for key in ("started_at", "finished_at"))
    return all(starts) and max(starts) < min(ends)
