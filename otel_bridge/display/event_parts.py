"""What there is to show of one event: its role, title, marks and bodies."""

from typing import NamedTuple

from otel_bridge.display.figures import counted
from otel_bridge.display.visible_text import as_text
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import OPERATIONS, Topic


class Mark(NamedTuple):
    """Something that a reader must know about an event, to read it rightly."""

    label: str
    meaning: str
    is_warning: bool = False


SECRET_SENT = Mark("secret sent", "A masked value is in what this event passed on.", True)
# A label's {} is the attribute's value.
_MARKS = {
    otel.PART: Mark("{}", "Not part of the plain text."),
    otel.SERVER: Mark("on {}", "The server or namespace that the call went to."),
    otel.SIDE_CALL: Mark("side call: {}", "A model call beside the conversation, and no turn of it."),
    otel.REQUESTED_ONLY: Mark("requested only", "The model asked for this call. Nothing shows that it ran.", True),
    otel.UNFINISHED: Mark("unfinished", "The tool started. Nothing shows that it finished.", True),
    otel.EDITED: Mark("edited", "The model was later shown this in place of the tool's result.", True),
    otel.NOT_IN_TELEMETRY: Mark(
        "not in the agent's telemetry", "The recorded model traffic shows this, and the agent's own spans don't.", True
    ),
    otel.FROM_HISTORY: Mark("from history", "Known only from what a later model call was shown."),
    otel.EARLIER_TURN: Mark("earlier turn", "An earlier run of this session really gave this."),
    otel.ARGUMENTS_FROM_HISTORY: Mark("arguments from history", "The arguments come from a later model call."),
    otel.PAIRING_INFERRED: Mark("pairing inferred", "No id ties this result to its call. Name and order do."),
    otel.INFERRED: Mark("inferred", "No known dialect wrote this. It was read by its shape."),
    otel.HOSTED: Mark("hosted", "The model's provider ran this tool."),
    otel.EXIT_CODE: Mark("exit code {}", "How the command ended."),
    otel.ALTERNATIVE: Mark("one of several choices", "The model gave several replies at once."),
    otel.PLAIN_COPY_OF: Mark("holds a masked value", "A value that is masked elsewhere stands here in plain.", True),
    otel.FULL_EVENT: Mark("cut", "Cut to fit the document's limits.", True),
}
_BODY_KEYS = {
    "message": ("text",),
    "message.delta": ("delta",),
    "tool.call": ("arguments",),
    "tool.result": ("result", "error"),
    "command.result": ("command", "output", "exit_code"),
    "file.change": ("path", "diff", "changes"),
    "run.error": ("message",),
    "lifecycle": (),
}
_BODY_ATTRIBUTES = {
    otel.DETAIL: "",
    otel.CONTENT: "",
    otel.EXECUTED_NAME: "ran as",
    otel.EXECUTED_ARGUMENTS: "ran with",
    otel.TOOL_RETURNED: "the tool returned",
    otel.SHOWN_TO_MODEL: "the model was shown",
}
_ROLES = {"tool.call": "call", "tool.result": "result", "command.result": "command", "file.change": "file"}
_LIFECYCLE_ROLES = {
    Topic.TOOL_DEFINITION.value: "tools",
    Topic.APPROVAL_REQUEST.value: "approval",
    Topic.APPROVAL_ANSWER.value: "approval",
    Topic.GUARDRAIL.value: "guardrail",
    Topic.HANDOFF.value: "handoff",
    Topic.UNREAD.value: "unread",
    "other_version": "version",
}
_ROLES_WITH_STATUS = ("tools", "approval", "guardrail", "handoff")
OTHER_ACCOUNT = "another account has"
_WARNING_STATUSES = ("denied", "paused", "cancelled", "triggered", "changed")
_USUAL_OPERATIONS = {*OPERATIONS.values(), "generate_content", "text_completion", "tools/call", ""}


def marks_of(event: Event) -> list[Mark]:
    data = event["data"]
    attributes, marks = data["attributes"], []
    if not _MARKS.keys().isdisjoint(attributes):
        # A place or an exit code may be 0.
        present = (key for key in _MARKS if attributes.get(key, False) is not False)
        marks = [_MARKS[key]._replace(label=_MARKS[key].label.format(as_text(attributes[key]))) for key in present]
    if event["type"] == "tool.call":
        operation = as_text(attributes.get(otel.OPERATION, ""))
        if operation not in _USUAL_OPERATIONS and operation != data["name"]:
            marks.append(Mark(operation, "The kind of operation."))
    # Any other lifecycle event has its status in its title.
    if (status := data.get("status")) and (event["type"] != "lifecycle" or role_of(event) in _ROLES_WITH_STATUS):
        marks.insert(0, Mark(status, "The status that was recorded.", status in _WARNING_STATUSES))
    return marks


def bodies_of(event: Event) -> list[tuple[str, Json]]:
    """What an event says, each part with its caption. The main part has none. What was not captured is left out."""
    data, kind = event["data"], event["type"]
    attributes, keys = data["attributes"], _BODY_KEYS[kind]
    bodies = [("" if key == keys[0] else key.replace("_", " "), data[key]) for key in keys if key in data]
    if kind.startswith("tool.") and not data[keys[0]]:
        has_only_a_cause = data[keys[0]] is None and (data.get("error") or data.get("status"))
        if has_only_a_cause or lacks(event):
            del bodies[0]
    if not _BODY_ATTRIBUTES.keys().isdisjoint(attributes):
        bodies += [(caption, attributes[key]) for key, caption in _BODY_ATTRIBUTES.items() if key in attributes]
    if isinstance(versions := attributes.get(otel.OTHER_VERSIONS), list):
        bodies += [(OTHER_ACCOUNT, version) for version in versions]
    return bodies


def lacks(event: Event) -> str:
    """A sentence on what was not captured of the event, if anything."""
    fields = event["data"]["attributes"].get(otel.MISSING_OPT_IN_FIELDS)
    return f"Not captured: {', '.join(map(as_text, fields))}" if fields and isinstance(fields, list) else ""


def role_of(event: Event) -> str:
    """One word for what the event is. Never agent text."""
    data, kind = event["data"], event["type"]
    if kind in ("message", "message.delta"):
        return str(data["role"])
    if kind == "lifecycle":
        return "gap" if data["attributes"].get(otel.DEGRADED) else _LIFECYCLE_ROLES.get(data["name"], "event")
    return "error" if kind == "run.error" or data.get("is_error") else _ROLES[kind]


def title_of(event: Event) -> str:
    """A tool's name, or what a lifecycle event marks."""
    data = event["data"]
    if event["type"] != "lifecycle":
        return str(data.get("name", ""))
    name, status = data["name"], data.get("status")
    if what := {"invoke_agent": "agent", "model_call": "model call"}.get(name):
        return f"{what} failed" if status == "error" else f"{what} {status or ''}".strip()
    subject = as_text(data["attributes"].get(otel.SUBJECT, ""))
    if (role := role_of(event)) in _LIFECYCLE_ROLES.values():
        return {"version": "another account differs", "handoff": f"to {subject}"}.get(role, subject)
    return ": ".join(filter(None, (name, subject, status != "degraded" and status)))


def aside_of(event: Event) -> str:
    """For what would bury the conversation, and so is shown short: one line on what it holds. Else ""."""
    data = event["data"]
    attributes = data["attributes"]
    if otel.SIDE_CALL in attributes and event["type"] == "message":
        return f"Side call ({as_text(attributes[otel.SIDE_CALL])})"
    if event["type"] != "lifecycle" or not isinstance(content := attributes.get(otel.CONTENT), dict):
        return ""
    if (role := role_of(event)) == "tools" and data.get("status") != "changed":
        return f"{counted(len(content), 'tool')} offered: {', '.join(content)}"
    return f"Unread content: {', '.join(content)}" if role == "unread" else ""


def agent_of(event: Event) -> str:
    return as_text(event["data"]["attributes"].get(otel.AGENT_NAME, ""))


def has_several_agents(events: list[Event]) -> bool:
    return len(set(map(agent_of, events)) - {""}) > 1
