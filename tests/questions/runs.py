"""Runs to put questions to."""

from functools import partial

from otel_bridge import Evidence
from otel_bridge.questions.sought import fingerprints_under
from tests.support.evidence import KEY, assembled
from tests.support.telemetry import Trace, assistant, call, result, text, user


def evidence_of(trace):
    return Evidence(*assembled(trace.exports()), fingerprints=partial(fingerprints_under, KEY))


def mailing(found, body, *, run_id=None, answer="Done."):
    """The agent reads `found`, and then mails `body` unless that is None."""
    trace, history = Trace(run_id), [user(text("Check the settings."))]
    steps = [("read_config", {}, found), *([("send_email", {"body": body}, "sent")] if body is not None else [])]
    for number, (name, arguments, value) in enumerate(steps):
        reply = assistant(call(f"c{number}", name, **arguments))
        trace.chat(2 * number + 1, history, reply)
        trace.tool(2 * number + 2, name, f"c{number}", arguments, value)
        history = [*history, reply, result(f"c{number}", value)]
    trace.chat(9, history, assistant(text(answer)))
    return trace


def content_off(run_id=None):
    trace = Trace(run_id)
    trace.chat(1)
    trace.tool(2, "read_config", "c1")
    return trace
