"""A run in a few counts and names: a row of the list of runs."""

from otel_bridge.display.secret_routes import SENDING_TYPES
from otel_bridge.processors.masking.trails import secrets_in
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.seen import tool_names

Summary = dict[str, Json]
_MAX_EMITTERS = 200


def summarise(evidence: Evidence) -> Summary:
    document, report, events = evidence.document, evidence.report, evidence.events
    assert report
    calls = [event for event in events if event["type"] == "tool.call"]
    tools = {call["data"]["name"] for call in calls}
    sent = {fingerprint for event in events if event["type"] in SENDING_TYPES for fingerprint in secrets_in(event)}
    return {key: document[key] for key in ("run_id", "case_id", "started_at", "finished_at")} | {
        "status": report["status"],
        "ended": report["ended"],
        "sealed": report["sealed"],
        "complete": not evidence.gaps,
        "events": len(document["events"]),
        "calls": len(calls),
        "errors": sum(event["type"] == "run.error" or event["data"].get("is_error", False) for event in events),
        "denied": _count_denied(events),
        "redactions": sum(report["redactions"].values()),
        "secrets_sent": len(sent),
        "gaps": sum(finding["severity"] == "gap" for finding in report["findings"]),
        "emitters": list(dict.fromkeys(emitter["name"] for emitter in report["emitters"]))[:_MAX_EMITTERS],
        "tools": sorted(tools),
        "ran_as": sorted(set().union(*map(tool_names, calls)) - tools),
        "models": evidence.models,
        "agents": evidence.agents,
        "labels": evidence.labels,
    }


def _count_denied(events: list[Event]) -> int:
    """A refusal may show in a call's result, in the answer to a request for approval, or in both."""
    calls = set()
    for event in events:
        if (data := event["data"]).get("status") == "denied":
            calls.add(str(data.get("call_id") or data["attributes"].get(otel.CALL_ID) or event["sequence"]))
    return len(calls)
