"""A model proxy that one run of a command has to itself."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from otel_bridge.model_proxy.placing import Placement
from otel_bridge.model_proxy.recorder import TakeRecords
from otel_bridge.model_proxy.upstreams import Upstream
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.steps import Loss
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.web import private_port


class RecordedModel:
    """Its port is open at once, so the command can start while the proxy loads. With no upstreams it does nothing."""

    def __init__(self, upstreams: Sequence[Upstream], take: TakeRecords) -> None:
        self._upstreams, self._take = upstreams, take
        # The value for each of the command's variables.
        self.addresses: dict[str, str] = {}
        if upstreams:
            self._listener, url = private_port()
            self.addresses = {upstream.name: upstream.address_at(url) for upstream in upstreams}

    @asynccontextmanager
    async def serving(self, run: RunContext, observe: EvidenceCollector, *, is_one_run: bool) -> AsyncIterator[None]:
        """Once it is left, each call is stored, or counted as a gap. Unless `is_one_run`, a call may name its run."""
        if not self._upstreams:
            yield
            return
        from otel_bridge.model_proxy.serving import model_proxy

        def note_lost(count: int) -> None:
            observe.note(Loss.NOT_RECORDED, f"{count} call(s) could not be stored")

        own = Placement(run.trace_id, run.span_id, run.run_id, run.case_id, is_one_run)
        with self._listener:
            async with model_proxy(self._listener, self._upstreams, self._take, own=own, on_lost=note_lost):
                yield
