import json
from contextlib import ExitStack

import pytest

from otel_bridge import open_runs
from otel_bridge.store import Store
from tests.support.evidence import converted, store_exports


@pytest.fixture
def opened(request, tmp_path):
    """Puts exports in a place of the named kind, and opens it."""

    def hold(exports, kind="files"):
        if kind == "server":
            (bridge := request.getfixturevalue("bridge")).send(exports)
            return resources.enter_context(open_runs(bridge.api_url, token=bridge.token))
        place = request.getfixturevalue("postgres").new_database() if kind == "postgres" else tmp_path / kind
        if kind == "files":
            place.mkdir()
            for number, (_, body) in enumerate(exports):
                (place / f"{number}.pb").write_bytes(body)
        elif kind == "documents":
            place.write_text("".join(json.dumps(run.document) + "\n" for run in converted(exports).values()))
        else:
            with Store(place) as store:
                store_exports(store, exports)
                while kind != "unsummarised" and store.refresh_summaries(100):
                    pass
        return resources.enter_context(open_runs(place))

    with ExitStack() as resources:
        yield hold
