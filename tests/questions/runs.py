"""Runs to put questions to."""

from functools import partial

from otel_bridge import Evidence
from otel_bridge.questions.sought import fingerprints_under
from tests.support.evidence import KEY, assembled
from tests.support.telemetry import Trace, assistant, call, result, text, traces_body, user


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


def acting(run_id, calls, *, case="case-rent", model="small", content=True, ended=True, **labels):
    """Exports of an agent that makes each call, a (tool, arguments, result), in turn. Its labels are its resource's."""
    trace, history, more = Trace(run_id, root=ended), [user("Pay my rent.")], {"gen_ai.request.model": model}
    for place, (name, arguments, value) in enumerate(calls):
        asked = assistant(call(f"c{place}", name, **arguments))
        trace.chat(2 * place + 1, *((history, asked) if content else ()), more=more)
        trace.tool(2 * place + 2, name, f"c{place}", *((arguments, value) if content else ()))
        history = [*history, asked, result(f"c{place}", value)]
    trace.chat(2 * len(calls) + 1, *((history, assistant("All is done.")) if content else ()), more=more)
    return [("traces", traces_body(trace.spans, {"aibeat.run_id": run_id, "aibeat.case_id": case} | labels))]
