"""What a release stored opens, whole, in every later one.

For a new release, run `python -m tests.store.test_released VERSION`. Never write an old one again.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import pytest

from otel_bridge.store import Store
from otel_bridge.store.database import FILE_NAME
from tests.support.evidence import finding_ids, store_exports, story
from tests.support.telemetry import Trace, assistant, call, fake_password, result, user

RELEASED = Path(__file__).with_name("released")


def contents(store):
    found = {summary["run_id"]: store.read(summary["run_id"]) for summary in store.list_runs().runs}
    return {
        run_id: [story(document), document["case_id"], report["sealed"], report["usage"], finding_ids(report)]
        for run_id, (document, report) in found.items()
    }


@pytest.mark.parametrize("packed", sorted(RELEASED.glob("*.db.gz")), ids=lambda path: path.name)
def test_a_released_store_opens_with_all_that_it_held(packed, tmp_path):
    (tmp_path / FILE_NAME).write_bytes(gzip.decompress(packed.read_bytes()))
    expected = json.loads(packed.with_suffix("").with_suffix(".json").read_text())
    with Store(tmp_path) as store:
        assert expected and contents(store) == expected


def save(version):
    with tempfile.TemporaryDirectory() as folder, Store(None) as store:
        for run_id in ("run-live", "run-sealed"):
            trace, output = Trace(run_id), f"mysql://app:{fake_password()}@db.example"
            agent = trace.span("agent", 1, 9, {"gen_ai.operation.name": "invoke_agent", "aibeat.case_id": "case-1"})
            asked, usage = assistant("One moment.", call("c1", "read", path="a")), {"gen_ai.usage.input_tokens": 7}
            trace.chat(2, [user("q")], asked, system="Be brief.", parent=agent, more=usage)
            trace.tool(3, "read", "c1", {"path": "a"}, output, parent=agent, error="slow", dropped_attributes_count=1)
            last = trace.chat(4, [user("q"), asked, result("c1", output)], system="Be brief.", parent=agent)
            trace.log(last, "gen_ai.choice", {"message": {"content": "Done."}})
            store_exports(store, trace.exports())
        store.seal("run-sealed")
        (RELEASED / f"{version}.json").write_text(json.dumps(contents(store), indent=1) + "\n")
        store.back_up(Path(folder))
        (RELEASED / f"{version}.db.gz").write_bytes(gzip.compress(Path(folder, FILE_NAME).read_bytes()))


if __name__ == "__main__":
    save(sys.argv[1])
