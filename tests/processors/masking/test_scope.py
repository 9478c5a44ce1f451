"""Which runs a secret is swept from."""

from itertools import permutations

from otel_bridge.processors.masking.scope import Scopes
from otel_bridge.processors.model.steps import Step
from tests.redaction.fakes import learn

SECRETS = learn("password=Harbour4821")


def span(trace, run_id):
    return Step(trace, f"span-of-{run_id}", "parent", 0, 0, run_id=run_id)


def test_a_secret_passes_through_shared_traces_in_any_order_and_no_further():
    batches = [("t1", "run-a", SECRETS), ("t2", "run-a", ()), ("t2", "run-b", ()), ("t3", "run-b", ())]
    batches += [("t3", "run-c", ())]
    for order in permutations(batches):
        scopes = Scopes()
        scopes.add("t4", [span("t4", "run-apart")], ())
        for trace, run_id, learned in order:
            scopes.add(trace, [span(trace, run_id)], learned)
            scopes.secrets_of("run-c")
        assert [scopes.secrets_of(run_id) for run_id in ("run-a", "run-c", "run-apart")] == [SECRETS, SECRETS, set()]
