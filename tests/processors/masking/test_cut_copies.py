import pytest

from tests.support.evidence import assembled, events_of
from tests.support.telemetry import Trace


@pytest.mark.parametrize(("size", "kept", "hidden"), [(40, 30, 20), (22, 19, 16)])
def test_a_copy_that_was_cut_short_loses_its_start_and_can_be_followed(size, kept, hidden):
    secret = "".join(letter + str(place % 10) for place, letter in enumerate("QkXwZrLpVmTbNcYdHsJf"))[:size]
    trace = Trace()
    trace.tool(1, "post", "c1", {"body": f"got {secret[:kept]}... and {secret}."}, "ok")
    trace.tool(2, "config", "c2", {}, f"password={secret}")
    document, report = assembled(trace.exports())
    (flow,) = report["secret_flows"]
    mask = f"[redacted:credential:{flow['fingerprint']}]"
    assert events_of(document, "tool.call")[0]["arguments"] == {
        "body": f"got {mask}{secret[hidden:kept]}... and {mask}."
    }
