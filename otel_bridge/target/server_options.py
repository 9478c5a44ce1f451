"""Checks the arguments of `create_target_server`, before any port is opened."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS
from otel_bridge.processors.inprocess.collector import MANUAL_SOURCE, checked_channels, checked_source

# A store in memory must not grow without end.
MAX_RUNS_IN_MEMORY = 1000

_FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")


@dataclass(frozen=True)
class EvidenceOptions:
    source: str = MANUAL_SOURCE
    observed_channels: tuple[str, ...] = DEFAULT_CHANNELS
    # How many runs keep their evidence. None is all.
    max_runs: int | None = None

    @property
    def for_collector(self) -> dict[str, Any]:
        return {"source": self.source, "observed_channels": self.observed_channels}


def evidence_options(evidence: bool | Mapping[str, Any], *, persist: bool) -> EvidenceOptions | None:
    if evidence is False:
        return None
    given = {} if evidence is True else evidence
    names = [field.name for field in fields(EvidenceOptions)]
    if not isinstance(given, Mapping):
        raise ValueError(f"evidence must be False, True or a mapping with any of {', '.join(names)}")
    if unknown := sorted(map(str, given.keys() - names)):
        raise ValueError(f"evidence: unknown option {unknown[0]!r}. The options are {', '.join(names)}")
    options = EvidenceOptions(**given)
    if options.max_runs is not None:
        check_count("evidence: max_runs", options.max_runs)
    return replace(
        options,
        source=checked_source(options.source),
        observed_channels=checked_channels(options.observed_channels),
        max_runs=options.max_runs or (None if persist else MAX_RUNS_IN_MEMORY),
    )


def check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more")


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
