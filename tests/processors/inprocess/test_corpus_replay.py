import json

import pytest

from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.redaction import Redactor
from tests.support import corpus
from tests.support.evidence import KEY, assembled, finding_ids, story


@pytest.mark.parametrize("name", corpus.CAPTURES)
def test_a_capture_replayed_through_the_sdk_gives_what_the_receiver_gives(sdk, name):
    capture = corpus.load(name)
    received, received_report = assembled(capture.exports)
    with sdk.processor.capture(redaction=Redactor(key=KEY)) as run:
        sdk.replay(capture.exports)
    document, report = run.finalize(), run.report()

    assert story(document) == story(received)
    assert faults_of(json.dumps(document)) == []
    assert report["status"] == received_report["status"]
    # In process, a parent that no hook saw began before the run did. To a receiver it is still to come.
    excused = {"run_not_ended"} - set(finding_ids(report))
    assert finding_ids(report) == [found for found in finding_ids(received_report) if found not in excused]
    assert not any(secret in json.dumps([document, report]) for secret in capture.secrets)
