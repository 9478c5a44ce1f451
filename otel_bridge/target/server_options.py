"""Checks the arguments of `create_target_server`, before any port is opened."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from otel_bridge.processors.inprocess.collector import EvidenceCollector, checked_count
from otel_bridge.processors.inprocess.whole_documents import BoundedEvidenceStore
from otel_bridge.processors.model.contract import Limits
from otel_bridge.processors.model.ids import UNASSIGNED_CASE

# A store in memory must not grow without end.
MAX_RUNS_IN_MEMORY = 1000

_FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_OF_COLLECTOR = ("source", "observed_channels", "redact", *Limits._fields)


@dataclass(frozen=True)
class EvidenceOptions:
    # The keywords of each run's EvidenceCollector.
    collector: Mapping[str, Any]
    # How many runs keep their evidence. None is all.
    max_runs: int | None
    # It gets a copy of each sealed document.
    store: BoundedEvidenceStore | None


def evidence_options(evidence: bool | Mapping[str, Any], *, persist: bool) -> EvidenceOptions | None:
    if evidence is False:
        return None
    given = {} if evidence is True else evidence
    names = (*_OF_COLLECTOR, "max_runs", "store")
    if not isinstance(given, Mapping):
        raise ValueError(f"evidence must be False, True or a mapping with any of {', '.join(names)}")
    if unknown := sorted(map(str, given.keys() - names)):
        raise ValueError(f"evidence: unknown option {unknown[0]!r}. The options are {', '.join(names)}")
    collector = {name: given[name] for name in _OF_COLLECTOR if name in given}
    trial = EvidenceCollector(run_id="run-unassigned", case_id=UNASSIGNED_CASE, **collector)
    if (store := given.get("store")) is not None and not callable(getattr(store, "put", None)):
        raise ValueError("evidence: store must have put(run_id, document), as BoundedEvidenceStore has")
    if (max_runs := given.get("max_runs", getattr(store, "max_runs", None))) is not None:
        checked_count("evidence: max_runs", max_runs)
    return EvidenceOptions(
        collector | {"observed_channels": trial.observed_channels},
        max_runs or (None if persist else MAX_RUNS_IN_MEMORY),
        store,
    )


def check_target_id(target_id: object, *, names_a_folder: bool) -> None:
    if not (isinstance(target_id, str) and target_id.strip()):
        raise ValueError("target_id must be text, such as 'target-support-agent'")
    if names_a_folder and not _FOLDER_NAME.fullmatch(target_id):
        raise ValueError(
            "target_id names the folder of its evidence, so it must be up to 200 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit. For any other id, give data_dir"
        )


def checked_token(auth: object) -> str:
    token = auth.strip() if isinstance(auth, str) else ""
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("auth must be the bearer token, as one line of ASCII text: see read_bearer_token")
    return token
