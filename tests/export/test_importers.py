"""Every capture's ATIF, in the programs that read it."""

import asyncio
import json

import pytest

from otel_bridge import Evidence
from otel_bridge.export.formats import FORMATS
from tests.support import corpus
from tests.support.evidence import assembled

harbor = pytest.importorskip("harbor.models.trajectories")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("atif"), {}
    for number, name in enumerate(corpus.CAPTURES):
        run = Evidence(*assembled(corpus.load(name).exports, f"run-{number}"))
        (folder / f"{run.run_id}.json").write_bytes(FORMATS["atif"].encode(run))
        runs[run.run_id] = run
    return folder, runs


def assert_visible(run, text):
    assert all(fact in text for fact in (run.case_id, *run.models, *(gap.id for gap in run.gaps)))


def test_harbor_takes_each(exported):
    folder, runs = exported
    for run_id, run in runs.items():
        trajectory = harbor.Trajectory.model_validate_json((folder / f"{run_id}.json").read_bytes())
        assert sum(len(step.tool_calls or ()) for step in trajectory.steps) == len(run.accepting().calls())


def test_docent_shows_the_case_the_model_and_the_gaps(exported):
    from docent.sdk.integrations.harbor import convert_atif_to_agent_run

    folder, runs = exported
    for run_id, run in runs.items():
        loaded = convert_atif_to_agent_run(json.loads((folder / f"{run_id}.json").read_bytes()))
        assert_visible(run, loaded.transcripts[0].messages[0].text)


def test_inspect_scout_shows_the_case_the_model_and_the_gaps(exported):
    from inspect_scout.sources import atif

    async def load():
        return [transcript async for transcript in atif(folder)]

    folder, runs = exported
    transcripts = asyncio.run(load())
    assert sorted(transcript.source_id for transcript in transcripts) == sorted(runs)
    for transcript in transcripts:
        run = runs[transcript.source_id]
        assert_visible(run, transcript.messages[0].text)
        assert transcript.model in (run.models or [None])
