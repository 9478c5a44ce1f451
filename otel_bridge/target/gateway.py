"""Runs the configured agent for each invocation, and seals the run before the answer goes out."""

import asyncio
import logging
import os
import shutil
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from starlette.routing import BaseRoute

from otel_bridge.config import Config, ConfigError
from otel_bridge.config.target import TargetSettings
from otel_bridge.errors import StoreUnavailableError
from otel_bridge.processors.model.steps import Loss
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from otel_bridge.store.owners import ownership
from otel_bridge.store.waiting import AgentCall, WaitLimits
from otel_bridge.target.admission import RunFailedError, Target
from otel_bridge.target.agents.command import Command
from otel_bridge.target.agents.environment import Destination, RunContext, without_secrets
from otel_bridge.target.agents.interface import Agent, AgentFailedError
from otel_bridge.target.lifecycle import Recording
from otel_bridge.target.protocol.invocation import Answer, Invocation
from otel_bridge.web.blocking import in_thread

# Marks the messages that the bridge itself passed between the evaluator and the agent.
BOUNDARY = "otel_bridge.boundary"
_SAVE_SECONDS = 0.5

_log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, config: Config, token: str, store: Store, redactor: Redactor, addresses: Addresses) -> None:
        settings = config.target
        assert settings
        if any(token in value for value in settings.handed_over.values()):
            raise ConfigError("target: the agent must not be given the Target's token. Give it one of its own.")
        self._settings, self._config, self._token = settings, config, token
        self._store, self._redactor, self._addresses = store, redactor, addresses
        wait = settings.wait
        self._limits = WaitLimits(*(span.total_seconds() for span in (wait.deadline, wait.batch_delay, wait.quiet)))
        self._held = ExitStack()
        self._reserved: dict[str, Recording] = {}
        self._target = Target(
            target_id=settings.id,
            token=token,
            store=store,
            reserve=self._reserve,
            execute=self._execute,
            connector_id=settings.connector_id,
            max_concurrent_runs=settings.max_concurrent_runs,
        )

    def routes(self) -> list[BaseRoute]:
        return self._target.routes()

    async def start(self) -> None:
        """Called once the receivers listen, before the API does. Raises ConfigError."""
        environment = without_secrets(os.environ, self._config, self._token) | self._settings.handed_over
        self._agent = _agent_of(self._settings, environment, self._addresses)
        self._owner = self._held.enter_context(ownership(self._store, self._config.exporters.evidence.data_dir))

    async def stop(self) -> None:
        """Called once the API has drained, while the receivers still listen."""
        with self._held:
            await self._target.stop()

    def _reserve(self, invocation: Invocation) -> bool:
        agent = self._agent
        # A trace of its own, and not the caller's, which several runs may share.
        run = RunContext(invocation.run_id, invocation.case_id)
        recording = Recording(self._store, self._redactor, run, agent.channels, agent.source)
        if agent.is_traced:
            recording.observe.message("user", invocation.text, **{BOUNDARY: "input"})
        if is_free := recording.reserve(self._owner, is_traced=agent.is_traced):
            self._reserved[run.run_id] = recording
        return is_free

    async def _execute(self, invocation: Invocation) -> Answer:
        recording = self._reserved.pop(invocation.run_id)
        try:
            return await self._record(invocation.text, recording)
        except (asyncio.CancelledError, StoreUnavailableError):
            recording.observe.note(Loss.INTERRUPTED, "the Target stopped before the run ended.")
            raise
        finally:
            await in_thread(recording.seal)

    async def _record(self, text: str, recording: Recording) -> Answer:
        agent, observe, start_ns = self._agent, recording.observe, time.time_ns()
        answer, has_started = None, True
        try:
            answer = await self._ask(text, recording)
        except AgentFailedError as error:
            _log.warning("%s failed: %s", observe.run_id, error)
            observe.error(f"{error}\n{error.output}".strip())
            has_started = error.has_started
        except Exception as error:
            _log.warning("%s failed with %s. Its evidence has the cause.", observe.run_id, type(error).__name__)
            observe.error(error)
        if agent.is_traced and has_started:
            said = answer.final_response if answer else None
            if said:
                observe.message("assistant", said, **{BOUNDARY: "answer"})
            await recording.wait(self._limits, AgentCall(start_ns, time.time_ns(), said, agent.is_process))
        if answer is None:
            raise RunFailedError
        return answer

    async def _ask(self, text: str, recording: Recording) -> Answer:
        seconds = self._settings.timeout.total_seconds()
        saving = None if self._agent.is_traced else asyncio.create_task(_keep_saving(recording))
        try:
            answer = await asyncio.wait_for(self._agent.ask(text, recording.run, recording.observe), seconds)
        except asyncio.TimeoutError:
            fate = "was stopped" if self._agent.is_process else "may still be running"
            recording.observe.note(Loss.INTERRUPTED, f"the agent ran out of time, and {fate}.")
            raise AgentFailedError(f"The agent did not answer within {seconds:g} s.") from None
        finally:
            if saving:
                saving.cancel()
        if not answer.final_response.strip():
            raise AgentFailedError("The agent's answer is blank.")
        return answer


async def _keep_saving(recording: Recording) -> None:
    """So that what an agent records by hand outlives a crash of the bridge."""
    while True:
        await asyncio.sleep(_SAVE_SECONDS)
        with suppress(StoreUnavailableError):
            await in_thread(recording.save)


def _agent_of(settings: TargetSettings, environment: dict[str, str], addresses: Addresses) -> Agent:
    """A bridge with no Target should not pay for importing these."""
    if settings.http:
        from otel_bridge.target.agents.endpoint import Endpoint

        return Endpoint(settings.http)
    if settings.codex:
        from otel_bridge.target.agents.codex import Codex

        _check_program("target.codex.command", settings.codex.command[0], None, environment)
        return Codex(settings.codex, environment)
    assert settings.command
    _check_program("target.command", settings.command.args[0], settings.command.cwd, environment)
    return Command(settings.command, environment, _destination(addresses, environment))


def _check_program(key: str, name: str, folder: Path | None, environment: Mapping[str, str]) -> None:
    if folder and not folder.is_dir():
        raise ConfigError(f"{key}.cwd: there is no such directory")
    program = os.path.join(folder or ".", name) if os.path.dirname(name) else name
    if not shutil.which(program, path=environment.get("PATH")):
        raise ConfigError(f"{key}: {name} is not a program that can be run")


def _destination(addresses: Addresses, environment: Mapping[str, str]) -> Destination:
    """The agent's own choice of gRPC stands, since its code may have an exporter for just that."""
    if environment.get("OTEL_EXPORTER_OTLP_PROTOCOL") != "grpc" and addresses.otlp_http_url:
        return Destination(addresses.otlp_http_url, "http/protobuf", addresses.ingest_token)
    if not addresses.otlp_grpc_url:
        raise ConfigError("target.command: OTEL_EXPORTER_OTLP_PROTOCOL is grpc, but the gRPC receiver is off")
    return Destination(addresses.otlp_grpc_url, "grpc", addresses.ingest_token)
