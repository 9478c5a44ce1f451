"""Random histories of a store, against a conversion of the records that it should still hold."""

import json
import random
from typing import NamedTuple

import pytest

from otel_bridge.store import Store
from otel_bridge.store.tidying import Tidier
from tests.store.runs import batches_of, in_url, listed
from tests.support.disk import everything_stored
from tests.support.evidence import converted
from tests.support.telemetry import Trace, assistant, traces_body, user

RUNS = [f"run-{letter}" for letter in "abcdef"]


class Sent(NamedTuple):
    run_id: str
    span: tuple
    gives_password_away: bool = False


def export_of(batch):
    return "traces", traces_body([sent.span for sent in batch])


def random_spans(chance, passwords):
    """Runs share traces, and span several. Each run's password stands bare in it, and now and then in a URL."""
    spans = []
    for _ in range(7):
        trace = Trace(root=False)
        for run_id in chance.sample(RUNS, chance.choice([1, 1, 2, 3])):
            named, history = {"aibeat.run_id": run_id}, [user("Every run is told this.")]
            top = trace.span("case", 1, 900, named)
            top.parent_span_id = b""
            spans.append(Sent(run_id, trace.spans[-1]))
            for _ in range(3):
                number, is_url = len(spans), chance.random() < 0.15
                said = f"{run_id} says {number} {in_url(passwords[run_id]) if is_url else passwords[run_id]}"
                if chance.random() < 0.5:
                    trace.tool(number, "read", f"c{number}", {}, said, parent=top, more=named)
                else:
                    trace.chat(number, history, assistant(said), parent=top, more=named)
                    history = [*history, assistant(said), user("Go on.")]
                spans.append(Sent(run_id, trace.spans[-1], is_url))
    return chance.sample(spans, len(spans))


class Model:
    """What the store should show."""

    def __init__(self, key, passwords):
        self._key, self._passwords = key, passwords
        self._shown = {run_id: [] for run_id in RUNS}
        self.sealed, self.deleted, self.given_away = set(), set(), set()

    def write(self, batch):
        for sent in batch:
            if sent.gives_password_away and sent.run_id not in self.deleted:
                self.given_away.add(sent.run_id)
            if sent.run_id not in self.sealed:
                self._shown[sent.run_id].append(sent)

    def seal(self, run_id):
        if self._shown[run_id]:
            self.sealed.add(run_id)

    def delete(self, run_id):
        if had_evidence := bool(self._shown[run_id]):
            self._shown[run_id] = []
            self.deleted.add(run_id)
        return had_evidence

    def run_ids(self):
        return [run_id for run_id in RUNS if self._shown[run_id]]

    def document(self, run_id):
        if not (shown := self._shown[run_id]):
            return None
        # A late record is not shown, but its secret is known: another run in the same trace stands in for it.
        other = Trace("run-other")
        other.id = other.root.trace_id = shown[0].span[1].trace_id
        if run_id in self.given_away:
            other.tool(1, "read", "c", {}, in_url(self._passwords[run_id]))
        return converted([export_of(shown), *other.exports()], key=self._key)[run_id].document


@pytest.mark.parametrize("seed", range(4))
def test_writes_seals_deletions_and_restarts_on_two_replicas(location, seed, monkeypatch):
    # Sweeps then happen only where the history has one, so that reads, seals and deletions meet pending ones.
    monkeypatch.setattr(Tidier, "wake", lambda tidier: None)
    chance = random.Random(seed)
    passwords = {run_id: f"Qz7{chance.getrandbits(80):x}" for run_id in RUNS}
    unsent, sent = random_spans(chance, passwords), []
    stores = [Store(location), Store(location)]
    model = Model(stores[0].key, passwords)
    try:
        while unsent:
            store, run_id = chance.choice(stores), chance.choice(RUNS)
            action = chance.choices(
                ["write", "retry", "read", "seal", "delete", "sweep", "restart"], [10, 2, 6, 2, 1, 1, 1]
            )[0]
            if action in ("write", "retry"):
                size = chance.randint(1, 4)
                batch = unsent[:size] if action == "write" else chance.sample(sent, min(size, len(sent)))
                unsent, sent = (unsent[size:], sent + batch) if action == "write" else (unsent, sent)
                # More records under the id of a deleted run that was never sealed would make a new run.
                batch = [one for one in batch if one.run_id not in model.deleted - model.sealed]
                store.write(batches_of(store, export_of(batch)))
                model.write(batch)
            elif action == "read":
                assert json.loads(store.document(run_id) or "null") == model.document(run_id)
                assert sorted(listed(store)) == model.run_ids()
            elif action == "seal":
                store.seal(run_id)
                model.seal(run_id)
            elif action == "delete":
                assert store.delete(run_id) == model.delete(run_id)
            elif action == "sweep":
                store.settle()
            else:
                stores.remove(store)
                store.close()
                stores.append(Store(location))

        on_disk = everything_stored(stores[0], location)
        assert [run_id for run_id in RUNS if f"{run_id} says".encode() in on_disk] == model.run_ids()
        assert [run_id for run_id in model.given_away if passwords[run_id].encode() in on_disk] == []
        for run_id in RUNS:
            assert json.loads(stores[1].document(run_id) or "null") == model.document(run_id)
    finally:
        for store in stores:
            store.close()
