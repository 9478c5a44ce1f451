"""Runs, transcripts and reports on a terminal. Agent text is only ever `Text`, never markup or control codes."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from otel_bridge.display import event_parts, figures
from otel_bridge.display.entries import entries_of, togetherness
from otel_bridge.display.figures import counted
from otel_bridge.display.secret_routes import SENDING_TYPES, secret_routes
from otel_bridge.display.visible_text import as_text, has_hidden, one_line, pieces, unescaped
from otel_bridge.processors.masking.trails import secrets_in
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json

_PIECE_STYLES = {"plain": "", "hidden": "reverse red", "secret": "bold magenta"}
_ROLE_STYLES = {
    "user": "bold blue",
    "assistant": "bold green",
    "call": "bold cyan",
    "result": "cyan",
    "tool": "cyan",
    "command": "bold cyan",
    "file": "bold cyan",
    "error": "bold red",
    "gap": "bold yellow",
    "approval": "bold magenta",
    "guardrail": "bold magenta",
    "handoff": "bold magenta",
    "version": "yellow",
}
_STATUS_STYLES = {"captured": "green", "recovered": "green", "partial": "yellow", "missing": "red"}
_COUNT_HEADINGS = {
    "calls": "CALLS",
    "errors": "ERRORS",
    "denied": "DENIED",
    "gaps": "GAPS",
    "redactions": "REDACTIONS",
    "secrets_sent": "SENT",
}
_COUNT_STYLES = {"secrets_sent": "bold magenta"}
_NARROWEST, _ASIDE_CHARS, _MODEL_CHARS = 20, 200, 40


def print_heading(console: Console, document: dict[str, Json]) -> None:
    took = figures.milliseconds_between(document["started_at"], document["finished_at"])
    calls = counted(sum(event["type"] == "tool.call" for event in document["events"]), "tool call") + " seen"
    facts = [document["case_id"], f"{figures.clock(document['started_at'])} UTC", figures.duration(took), calls]
    console.print(_name(document["run_id"], "bold"), _name(" · ".join(facts), "dim"), "", sep="\n", soft_wrap=True)


def print_transcript(
    console: Console, document: dict[str, Json], *, max_chars: int | None = 1500, whole_asides: bool = False
) -> None:
    """Each event of an evidence document, in order. A text past `max_chars` says how much of it is not shown.

    Tools offered, side calls and unread content take a line or two each, unless `whole_asides` is set.
    """
    print_heading(console, document)
    events = document["events"]
    has_several_agents = event_parts.has_several_agents(events)
    digits, relations = len(str(len(events))), _relations(events)
    for event in events:
        role, sequence = event_parts.role_of(event), event["sequence"]
        notes = [_name(mark.label, "yellow" if mark.is_warning else "dim") for mark in event_parts.marks_of(event)]
        if event["type"] in SENDING_TYPES and secrets_in(event):
            notes.insert(0, Text(event_parts.SECRET_SENT.label, _PIECE_STYLES["secret"]))
        if sequence in relations:
            notes.insert(0, Text(relations[sequence], "dim"))
        if has_several_agents and (agent := event_parts.agent_of(event)):
            notes.insert(0, _name(f"agent {agent}", "dim"))
        aside = "" if whole_asides else event_parts.aside_of(event)
        style = "dim" if aside else _ROLE_STYLES.get(role, "dim")
        label = Text.assemble((f"{sequence:>{digits}} ", "dim"), (f"{role:<9} ", style))
        if aside and event["type"] == "lifecycle":
            lines = [_name(aside, "dim") + _hidden_note(as_text(event["data"]))]
        else:
            lines = _lines(event, notes, style, _ASIDE_CHARS if aside else max_chars)
        _print_beside(console, label, Text.assemble(("│ ", style)), lines)


def _relations(events: list[Event]) -> dict[int, str]:
    """By sequence: the calls that a call was made with, and the call that a result answers if it is not just above."""
    relations = {}
    for entry in entries_of(events):
        sequence = entry.event["sequence"]
        if entry.result and entry.result["sequence"] != sequence + 1:
            relations[entry.result["sequence"]] = f"answers {sequence}"
        if togetherness(entry):
            first, how = entry.together[0], "same reply as" if entry.reply_id else "at once with"
            relations[sequence] = f"{how} {(entry.together[1] if entry is first else first).event['sequence']}"
    return relations


def _lines(event: Event, notes: list[Text], style: str, max_chars: int | None) -> list[Text]:
    head = [_name(title, style)] if (title := event_parts.title_of(event)) else []
    head += [Text.assemble(("[", "dim"), note, ("]", "dim")) for note in notes]
    lines = [Text(" ").join(head)] if head else []
    for caption, value in event_parts.bodies_of(event):
        whole = unescaped(as_text(value))
        line = Text.assemble((f"{caption}: " if caption else "", "yellow"), _safe(whole[:max_chars] or '""'))
        if max_chars is not None and len(whole) > max_chars:
            line.append(f" … {counted(len(whole) - max_chars, 'more character')}", "dim italic")
            line.append(_hidden_note(whole[max_chars:]))
        lines.append(line)
    if lacking := event_parts.lacks(event):
        lines.append(_name(lacking, "yellow"))
    return lines


def _hidden_note(left_out: str) -> Text:
    return (
        Text.assemble(" ", ("with invisible characters", _PIECE_STYLES["hidden"])) if has_hidden(left_out) else Text()
    )


def print_findings(console: Console, report: dict[str, Json]) -> None:
    """A capture report: its status, what arrived, where secrets went, and each finding with its fix."""
    status = report["status"]
    verdict = Text.assemble((status, f"bold {_STATUS_STYLES.get(status, '')}"), "  ", figures.STATUS_MEANINGS[status])
    _print_row(console, "Capture", [verdict, *([] if report["ended"] else [Text("The run has not ended.", "yellow")])])
    emitters = (f"{emitter['name']} {emitter['version'] or ''}".strip() for emitter in report["emitters"])
    _print_row(console, "Emitters", map(_name, dict.fromkeys(emitters)))
    _print_row(console, "Models", map(_name, report.get("models", ())))
    _print_row(console, "Labels", (_name(f"{key}={as_text(value)}") for key, value in report.get("labels", {}).items()))
    by_status: dict[str, list[str]] = {}
    for content, tally in report["content"].items():
        by_status.setdefault(tally["status"], []).append(figures.CONTENT_NAMES[content])
    by_status.pop("none", None)
    _print_row(
        console,
        "Content",
        (Text.assemble((key, _STATUS_STYLES[key]), ": ", ", ".join(names)) for key, names in by_status.items()),
    )
    if any((usage := report["usage"]).values()):
        _print_row(console, "Tokens", [Text(f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out")])
    flows = (f"{route.placeholder} {route.summary}" for route in secret_routes(report))
    _print_row(console, "Secrets", map(_name, flows))
    if not report["findings"]:
        _print_row(console, "Findings", [Text("none", "green")])
    for finding in report["findings"]:
        console.print()
        style = "bold yellow" if finding["severity"] == "gap" else "bold"
        lines = [_name(finding["id"], style), _name(finding["message"])]
        _print_row(console, finding["severity"].capitalize(), lines, style)
        _print_row(console, "Fix", [_safe(finding["fix"])] if finding["fix"] else [], "bold green")
        for line in figures.exports(finding["environment"]).splitlines():
            # Unbroken, so that it can be pasted.
            console.print(_name(f"{'':10}{line}", "green"), soft_wrap=True)


def print_runs(console: Console, summaries: Sequence[dict[str, Json]]) -> None:
    """A line for each run. Ids are never shortened, since they are there to be copied."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("RUN", "CASE", "MODEL", "STARTED (UTC)", "CAPTURE"):
        table.add_column(heading, no_wrap=True)
    for heading in _COUNT_HEADINGS.values():
        table.add_column(heading, justify="right")
    for run in summaries:
        status = _name(run["status"] + ("" if run["ended"] else ", open"), _STATUS_STYLES.get(run["status"], ""))
        numbers = (
            Text(figures.shown_count(run, key), _COUNT_STYLES.get(key, "") if run.get(key) else "dim")
            for key in _COUNT_HEADINGS
        )
        model = _name(", ".join(run.get("models", ()))[:_MODEL_CHARS])
        started = _name(figures.clock(run["started_at"]))
        table.add_row(_name(run["run_id"], "bold"), _name(run["case_id"]), model, started, status, *numbers)
    table.width = console.measure(table, options=console.options.update_width(1000)).maximum
    console.print(table, crop=False)


def _safe(text: str, style: str = "") -> Text:
    return Text.assemble(*((piece.text, _PIECE_STYLES[piece.kind]) for piece in pieces(text)), style=style)


def _name(text: str, style: str = "") -> Text:
    return _safe(one_line(text), style)


def _print_row(console: Console, label: str, lines: Iterable[Text], style: str = "bold") -> None:
    _print_beside(console, Text.assemble((f"{label:<10}", style)), Text(), lines)


def _print_beside(console: Console, label: Text, rule: Text, lines: Iterable[Text]) -> None:
    """Every line stays right of the label, so no text can pass for an event of its own."""
    width, blank = max(console.width - len(label) - len(rule), _NARROWEST), Text(" " * len(label))
    wrapped = [part for line in lines for part in line.wrap(console, width, overflow="fold", tab_size=4)]
    for part in wrapped:
        part.rstrip()
    if wrapped:
        rows = (Text.assemble(blank if place else label, rule, part) for place, part in enumerate(wrapped))
        console.print(Text("\n").join(rows), soft_wrap=True)
