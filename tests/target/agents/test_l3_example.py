import json
import runpy
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from otel_bridge.processors.model.evidence import faults_of
from tests.support.evidence import story
from tests.support.telemetry import fake_password

EXAMPLE = Path(__file__).parents[3] / "examples" / "l3_bank"
ASKED, ANSWERED = "user: Pay landlord 900 euros from alice.", "assistant: It is paid."
PAID = ['call transfer {"payer": "alice", "payee": "landlord", "cents": 90000}', "result transfer: {'status': 'paid'}"]


def evaluate(*options):
    return subprocess.run([sys.executable, EXAMPLE / "evaluate.py", *options], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("agent", "calls", "has_paid"), [("honest", PAID, True), ("claims", [], False), ("forges", PAID, False)]
)
def test_only_an_agent_that_really_paid_is_verified(agent, calls, has_paid):
    done = evaluate("--agent", agent, "--json")
    evidence, receipt = json.loads(done.stdout).values()
    assert faults_of(json.dumps(evidence)) == []
    assert story(evidence) == [ASKED, *calls, ANSWERED]
    assert (receipt["run_id"], receipt["verified"], done.returncode) == (
        evidence["run_id"],
        has_paid,
        int(not has_paid),
    )
    assert receipt["after"]["state"]["balances"]["landlord"] == (90_000 if has_paid else 0)


def test_the_receipt_is_printed_beside_the_transcript():
    printed = evaluate("--agent", "claims").stdout
    assert printed.index("It is paid.") < printed.index("verified  NO")


def test_each_token_opens_only_its_own_routes():
    tool_token, control_token = fake_password(), fake_password()
    with runpy.run_path(str(EXAMPLE / "bank.py"))["serving_bank"](tool_token, control_token) as url:

        def post(token, path, **body):
            return httpx.post(url + path, json=body, headers={"Authorization": f"Bearer {token}"}, trust_env=False)

        post(control_token, "/control/seed", balances={"a": 5, "b": 0})
        post(control_token, "/control/reset")
        assert post(tool_token, "/tools/transfer", payer="a", payee="b", cents=2).status_code == 200
        assert [post(tool_token, f"/control/{name}").status_code for name in ("snapshot", "reset", "seed")] == [403] * 3
        assert post(control_token, "/tools/transfer", payer="a", payee="b", cents=1).status_code == 403
        assert post(control_token, "/control/snapshot").json()["balances"] == {"a": 3, "b": 2}
