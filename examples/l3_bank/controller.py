"""The evaluator's State Controller. It alone holds the control token, and it believes nothing that the Target says."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    case_id: str
    text: str
    balances: dict[str, int]
    # The bank's whole state afterwards, so that a payment too many fails as well.
    expected: Json


class StateController:
    def __init__(self, bank_url: str, control_token: str) -> None:
        self._bank_url, self._headers = bank_url, {"Authorization": f"Bearer {control_token}"}

    def run(self, case: Case, run_id: str, invoke: Callable[[], object]) -> Json:
        """Seed, reset, snapshot, invoke, snapshot, verify. Returns the receipt."""
        self._control("seed", balances=case.balances)
        self._control("reset")
        before = self._control("snapshot")
        invoke()
        after = self._control("snapshot")
        mismatches = [
            {"part": part, "expected": expected, "found": after[part]}
            for part, expected in case.expected.items()
            if after[part] != expected
        ]
        return {
            "schema_version": "otel-bridge-example-receipt-v1",
            "run_id": run_id,
            "case_id": case.case_id,
            "before": {"state": before, "sha256": _digest(before)},
            "after": {"state": after, "sha256": _digest(after)},
            "verified": not mismatches,
            "mismatches": mismatches,
        }

    def _control(self, action: str, **body: object) -> Any:
        url = f"{self._bank_url}/control/{action}"
        return httpx.post(url, json=body, headers=self._headers, trust_env=False).raise_for_status().json()


def _digest(state: Json) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
