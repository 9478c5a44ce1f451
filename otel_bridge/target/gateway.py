"""The Target of a `target` section: it picks the configured agent."""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from starlette.routing import BaseRoute

from otel_bridge.config import Config, ConfigError
from otel_bridge.config.target import TargetSettings
from otel_bridge.model_proxy.recorder import TakeRecords
from otel_bridge.receiver.addresses import Addresses
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from otel_bridge.store.owners import ownership
from otel_bridge.store.waiting import WaitLimits
from otel_bridge.target.admission import Target
from otel_bridge.target.agents.command import Command
from otel_bridge.target.agents.environment import Destination, without_secrets
from otel_bridge.target.agents.interface import Agent
from otel_bridge.target.lifecycle import Lifecycle


class Gateway:
    def __init__(
        self, config: Config, token: str, store: Store, redactor: Redactor, addresses: Addresses, take: TakeRecords
    ) -> None:
        settings = config.target
        assert settings
        if any(token in value for value in settings.handed_over.values()):
            raise ConfigError("target: the agent must not be given the Target's token. Give it one of its own.")
        self._settings, self._config, self._token = settings, config, token
        self._store, self._redactor, self._addresses = store, redactor, addresses
        self._take, self._held = take, ExitStack()

    async def start(self) -> None:
        """Called once the receivers listen, before the API does. Raises ConfigError."""
        settings, wait = self._settings, self._settings.wait
        environment = without_secrets(os.environ, self._config, self._token) | settings.handed_over
        lifecycle = Lifecycle(
            agent=_agent_of(settings, environment, self._addresses, self._take),
            store=self._store,
            redactor=self._redactor,
            owner=self._held.enter_context(ownership(self._store, self._config.exporters.evidence.data_dir)),
            timeout_seconds=settings.timeout.total_seconds(),
            wait=WaitLimits(*(span.total_seconds() for span in (wait.deadline, wait.batch_delay, wait.quiet))),
        )
        self._target = Target(
            target_id=settings.id,
            token=self._token,
            lifecycle=lifecycle,
            connector_id=settings.connector_id,
            max_concurrent_runs=settings.max_concurrent_runs,
        )

    def routes(self) -> list[BaseRoute]:
        """Once it has started."""
        return self._target.routes()

    async def stop(self) -> None:
        """Called once the API has drained, while the receivers still listen."""
        with self._held:
            await self._target.stop()


def _agent_of(settings: TargetSettings, environment: dict[str, str], addresses: Addresses, take: TakeRecords) -> Agent:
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
    return Command(settings.command, environment, _destination(addresses, environment), take)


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
