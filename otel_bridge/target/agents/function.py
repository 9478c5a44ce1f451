"""Calls a Python agent off the server's event loop, so that the server answers whatever the agent does."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_bridge.target.protocol.context import InvocationContext

Invoke = Callable[[InvocationContext], Any]


class FunctionCall:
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


class FunctionAgent:
    """Each call gets a new thread and an empty context, so nothing of one run is left for the next.

    What an async agent returns is awaited on one loop, shared by its runs, since clients are bound to a loop.
    The threads are daemons: an agent that hangs must not keep its process from ending.
    """

    def __init__(self, invoke: Invoke) -> None:
        self._invoke = invoke
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self, context: InvocationContext, traceparent: str | None) -> FunctionCall:
        call = FunctionCall()
        arguments = (self._call, call, context, traceparent)
        threading.Thread(target=contextvars.Context().run, args=arguments, name=context.run_id, daemon=True).start()
        return call

    def close(self) -> None:
        with self._lock:
            if self._loop:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._loop = None

    def _call(self, call: FunctionCall, context: InvocationContext, traceparent: str | None) -> None:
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


async def _awaited(result: Awaitable[object], call: FunctionCall) -> object:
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
