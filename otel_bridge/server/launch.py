"""Runs one command in the foreground, with a receiver of its own.

The command starts once its run is reserved in the store. Its ports are open by then, so the servers behind them can
load while it starts up.
"""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from otel_bridge.config import Config
from otel_bridge.model_proxy.upstreams import Upstream
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.masking.masker import Masker
from otel_bridge.processors.model.jsontext import Json, dump
from otel_bridge.processors.model.steps import Detail, Topic, notice
from otel_bridge.receiver.export_service import ExportService
from otel_bridge.redaction import Redactor
from otel_bridge.server.pipeline import open_pipeline
from otel_bridge.server.signals import passing_signals
from otel_bridge.store import Store
from otel_bridge.store.owners import ownership
from otel_bridge.store.waiting import WaitLimits
from otel_bridge.target.agents.command import describe_exit, not_started
from otel_bridge.target.agents.environment import (
    Destination,
    RunContext,
    prepared_command,
    with_content,
    without_secrets,
)
from otel_bridge.target.agents.interface import Agent, AgentFailedError
from otel_bridge.target.agents.recorded_model import RecordedModel
from otel_bridge.target.lifecycle import Lifecycle, RunFailedError, StartedRun
from otel_bridge.target.protocol.invocation import Answer
from otel_bridge.web import private_port
from otel_bridge.web.blocking import in_thread


@dataclass(frozen=True, kw_only=True, repr=False)
class Launch:
    arguments: Sequence[str]
    run: RunContext
    # The user's, for each run that the command gives.
    labels: Mapping[str, Json]
    # The names that its own run's ids were made from, where they differ.
    given_names: Mapping[str, str]
    capture_content: bool
    # The providers whose calls are recorded.
    upstreams: Sequence[Upstream]
    wait_seconds: float
    # Otherwise the store is a temporary one.
    is_stored: bool
    # Called on another thread while the command runs, to load what the caller will need afterwards.
    meanwhile: Callable[[], object]


class Launched(NamedTuple):
    # As a shell gives it.
    status: int
    # The document and the report of each run.
    runs: list[tuple[dict[str, Json], dict[str, Json]]]


def launch(config: Config, plan: Launch) -> Launched:
    """Returns once the run is sealed. Call it on the main thread.

    Raises ValueError if the run's id is used, or the command can't be started.
    """
    run = plan.run
    with ExitStack() as opened:
        folder = None if plan.is_stored else Path(opened.enter_context(tempfile.TemporaryDirectory()))
        own = _for_one_run(config, folder)
        token, store, redactor, export_service, _ = opened.enter_context(open_pipeline(own))
        export_service.default_ids = run.run_id, run.case_id
        environment = without_secrets(os.environ, config, token)
        agent = _Foreground(plan, with_content(environment) if plan.capture_content else environment, export_service)
        owner = opened.enter_context(ownership(store, own.exporters.evidence.data_dir))
        wait = WaitLimits(plan.wait_seconds, batch_seconds=plan.wait_seconds / 2)
        lifecycle = Lifecycle(agent=agent, store=store, redactor=redactor, owner=owner, wait=wait)
        if not (started := lifecycle.reserve(run, labels={**plan.labels, **plan.given_names})):
            raise ValueError(f"{run.run_id} was used before. Give another --run-id, or leave it out.")
        try:
            with passing_signals(agent.processes):
                asyncio.run(_conduct(lifecycle, started, agent))
        except RunFailedError as error:
            if not agent.has_ended:
                raise ValueError(str(error)) from None
        status = agent.processes[0].returncode
        # An agent may name runs of its own, and then what it did is in those.
        named = [name for name in sorted(export_service.named_runs - {run.run_id, ""}) if _has_steps(store, name)]
        if plan.labels and named:
            store.write([_labelled(name, plan.labels, redactor) for name in named])
        runs = [found for name in (run.run_id, *named) if (found := store.read(name))]
        if len(runs) > 1 and (gaps := _gaps_of(runs[0][1])) in ({"no_telemetry"}, {"no_genai_spans"}):
            del runs[0]
            if not status and gaps == {"no_telemetry"}:
                store.delete(run.run_id)
    return Launched(status if status >= 0 else 128 - status, runs)


def _has_steps(store: Store, run_id: str) -> bool:
    return bool((stored := store.stored(run_id)) and stored.steps)


def _labelled(run_id: str, labels: Mapping[str, Json], redactor: Redactor) -> Batch:
    step, masker = notice(run_id=run_id), Masker(redactor)
    step.details = tuple(Detail(Topic.LABEL, name, dump(value)) for name, value in labels.items())
    masker.redact(step)
    return Batch(run_id, [step], frozenset(masker.learned))


def _gaps_of(report: Mapping[str, Json]) -> set[str]:
    return {finding["id"] for finding in report["findings"] if finding["severity"] == "gap"}


def _for_one_run(config: Config, folder: Path | None) -> Config:
    """The same redaction, with no ingest token and no workers. The same store too, unless a folder is given."""
    evidence = config.exporters.evidence
    if folder:
        evidence = evidence.model_copy(update={"data_dir": folder, "database_url": None})
    receiver = config.receivers.otlp.model_copy(update={"ingest_token": None})
    return config.model_copy(
        update={
            "receivers": config.receivers.model_copy(update={"otlp": receiver}),
            "exporters": config.exporters.model_copy(update={"evidence": evidence}),
            "service": config.service.model_copy(update={"workers": 1}),
            "target": None,
        }
    )


class _Foreground(Agent):
    """A command that keeps its own input, output and signals, and gives no answer."""

    is_process = True

    def __init__(self, plan: Launch, environment: Mapping[str, str], export_service: ExportService) -> None:
        self._plan, self._environment, self._service = plan, environment, export_service
        self.processes: list[subprocess.Popen[bytes]] = []
        self.has_ended = False
        # They outlast `ask`, since telemetry may come after the command has ended.
        self.receivers = AsyncExitStack()

    async def ask(self, text: str, run: RunContext, observe: EvidenceCollector) -> Answer:
        listener, url = private_port()
        self.receivers.enter_context(listener)
        model = RecordedModel(self._plan.upstreams, self._service.take_records)
        process = self._start(
            *prepared_command(self._plan.arguments, self._environment, run, Destination(url), model.addresses)
        )
        try:
            async with model.serving(run, observe, is_one_run=False):
                from otel_bridge.server.shared_port import shared_port

                await self.receivers.enter_async_context(shared_port(listener, self._service))
                await in_thread(self._plan.meanwhile)
                status = await in_thread(process.wait)
                self.has_ended = True
        finally:
            # Only if a server failed to start is it still running. It must not go on unobserved.
            process.kill()
        if status:
            raise AgentFailedError(describe_exit(status))
        return Answer("")

    def _start(self, arguments: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
        try:
            # The command's open files are its own to inherit; Python's are closed on exec.
            self.processes.append(subprocess.Popen(arguments, env=environment, close_fds=False))
        except OSError as error:
            raise not_started(error) from None
        return self.processes[0]


async def _conduct(lifecycle: Lifecycle, started: StartedRun, agent: _Foreground) -> None:
    async with agent.receivers:
        await lifecycle.conduct(started)
