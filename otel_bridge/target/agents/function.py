"""Calls a Python agent off the server's event loop, so that the server answers whatever the agent does."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.jsontext import valid_text
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.redaction import Redactor
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.agents.interface import Agent, AgentFailedError
from otel_bridge.target.protocol.context import InvocationContext
from otel_bridge.target.protocol.invocation import Answer, sampled

Invoke = Callable[[InvocationContext], Any]

# How long an async agent is given to end once it is cancelled.
_CANCEL_SECONDS = 1.0


class _Attempt:
    """One call of the agent. `outcome` never fails: it gives what the agent returned, or the exception it raised."""

    def __init__(self) -> None:
        self.outcome: Future[object] = Future()
        self.outcome.set_running_or_notify_cancel()
        self.task: asyncio.Task[Any] | None = None
        self.is_cancelled = False

    def cancel(self) -> None:
        """Stops an async agent. Nothing can stop a thread."""
        self.is_cancelled = True
        if self.task and not self.outcome.done():
            self.task.get_loop().call_soon_threadsafe(self.task.cancel)


class FunctionAgent(Agent):
    """Each call gets a new thread and an empty context, so nothing of one run is left for the next.

    What an async agent returns is awaited on one loop, shared by its runs, since clients are bound to a loop.
    The threads are daemons: an agent that hangs must not keep its process from ending.
    """

    is_traced = False

    def __init__(self, invoke: Invoke, collector_options: Mapping[str, Any] | None) -> None:
        """With no `collector_options` the Target is L1, and the agent is given no collector."""
        self.unstopped: set[str] = set()
        self._invoke, self._collector_options = invoke, collector_options
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def collector(self, run: RunContext, redactor: Redactor) -> EvidenceCollector:
        options = self._collector_options or {}
        return EvidenceCollector(run_id=run.run_id, case_id=run.case_id, redaction=redactor, **options)

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        call = _Attempt()
        arguments = (self._call, call, self._context(text, run, observe), run.caller)
        threading.Thread(target=contextvars.Context().run, args=arguments, name=run.run_id, daemon=True).start()
        ended = asyncio.wrap_future(call.outcome)
        try:
            await asyncio.wait([ended])
        except asyncio.CancelledError:
            call.cancel()
            self.unstopped.add(run.run_id)
            call.outcome.add_done_callback(lambda _: self.unstopped.discard(run.run_id))
            if call.task:
                await asyncio.wait([ended], timeout=_CANCEL_SECONDS)
            raise
        finally:
            # The thread may outlive this event loop.
            ended.cancel()
        return _answer_in(ended.result())

    def close(self) -> None:
        with self._lock:
            if self._loop:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._loop = None

    def _context(self, text: str, run: RunContext, observe: EvidenceCollector) -> InvocationContext:
        metadata = dict(run.metadata)
        # An agent may continue the trace by itself, and its SDK records nothing below an unsampled parent.
        if traceparent := sampled(metadata.get("traceparent")):
            metadata["traceparent"] = traceparent
        given = None if self._collector_options is None else observe
        return InvocationContext(run.run_id, run.case_id, text, metadata, given, run.session_id)

    def _call(self, call: _Attempt, context: InvocationContext, traceparent: str | None) -> None:
        try:
            if traceparent:
                otel_context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
            result = self._invoke(context)
            if inspect.isawaitable(result):
                result = asyncio.run_coroutine_threadsafe(_awaited(result, call), self._own_loop()).result()
        except BaseException as error:
            result = error
        call.outcome.set_result(result)

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                arguments = (_run_loop, self._loop)
                threading.Thread(target=contextvars.Context().run, args=arguments, name="agent", daemon=True).start()
            return self._loop


def _answer_in(outcome: object) -> Answer:
    if isinstance(outcome, BaseException):
        raise AgentFailedError("The agent raised an exception.", raised=outcome)
    result: Mapping[str, Any] = outcome if isinstance(outcome, Mapping) else {}
    if not isinstance(text := result.get("final_response"), str):
        raise AgentFailedError("invoke must return a mapping whose 'final_response' is text.")
    usage, metadata = (json_value(result.get(key)) for key in ("usage", "metadata"))
    return Answer(
        valid_text(str(text)),
        usage if isinstance(usage, dict) else None,
        metadata if isinstance(metadata, dict) else {},
    )


async def _awaited(result: Awaitable[object], call: _Attempt) -> object:
    call.task = task = asyncio.current_task()
    if task and call.is_cancelled:
        task.cancel()
    try:
        return await result
    # SystemExit would otherwise end the loop, and every other run on it.
    except BaseException as error:
        return error


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        # These escape from a task that the agent started.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
            break
    for task in (tasks := asyncio.all_tasks(loop)):
        task.cancel()
    loop.run_until_complete(asyncio.gather(*tasks, loop.shutdown_asyncgens(), return_exceptions=True))
    loop.close()
