"""Events as HTML. A page may hold ten thousand, and a template takes four times as long for each as this does."""

from markupsafe import Markup

from otel_bridge.display import event_parts
from otel_bridge.display.entries import Entry, togetherness
from otel_bridge.inspector import markup
from otel_bridge.inspector.run_view import RunView
from otel_bridge.processors.model.contract import Event

# HTML in place of some of an event's bodies, by their captions.
Marked = dict[str, Markup]
_NO_RESULT = '<p class="event absent">No result was seen.</p>'


def transcript_rows(run: RunView, entries: list[Entry]) -> Markup:
    """For the run's own page, where each event has its anchors."""
    rows = []
    for entry in entries:
        changes = run.changed_definitions.get(entry.event["sequence"])
        first = _card(run, entry.event, _captioned(changes) if changes else _bodies(entry.event), is_home=True)
        partner = run.partners.get(entry.event["sequence"])
        if entry.result:
            second = _card(run, entry.result, _bodies(entry.result), is_home=True)
            rows.append(f'<div class="entry pair">{first}{second}</div>')
        elif entry.is_call:
            second = _NO_RESULT if partner is None else _pointer(run, "Its result came later, in event", partner)
            rows.append(f'<div class="entry pair">{first}{second}</div>')
        elif partner is not None:
            rows.append(f'<div class="entry pair">{_pointer(run, "The call was event", partner)}{first}</div>')
        else:
            rows.append(f'<div class="entry">{first}</div>')
    return Markup("\n".join(rows))


def compared_side(run: RunView, entry: Entry | None, marks: list[Marked], max_chars: int) -> Markup:
    """One run's half of a row. `marks` are those of the entry's event, and then of its result."""
    if entry is None:
        return Markup('<div class="side vacant"></div>')
    parts = [f'<p class="along">{together}</p>'] if (together := togetherness(entry)) else []
    for place, event in enumerate(entry.events):
        parts.append(_card(run, event, _bodies(event, marks[place] if place < len(marks) else {}, max_chars)))
    if entry.is_call and not entry.result:
        parts.append(_NO_RESULT)
    return Markup(f'<div class="side">{"".join(parts)}</div>')


def lone_card(run: RunView, event: Event) -> Markup:
    return Markup(_card(run, event, _bodies(event)))


def _pointer(run: RunView, words: str, sequence: int) -> str:
    return f'<p class="event pointer">{words} <a class="seq" href="{run.link(sequence)}">{sequence}</a></p>'


def _bodies(event: Event, marked: Marked | None = None, max_chars: int | None = None) -> str:
    return _captioned(
        [
            (caption, marked[caption] if marked and caption in marked else markup.body(value, max_chars))
            for caption, value in event_parts.bodies_of(event)
        ]
    )


def _captioned(bodies: list[tuple[str, Markup]]) -> str:
    return "".join([f'<p class="caption">{caption}</p>{html}' if caption else html for caption, html in bodies])


def _card(run: RunView, event: Event, bodies: str, *, is_home: bool = False) -> str:
    """Agent text enters only through `markup`. All else is the bridge's own: roles, types, numbers and digests."""
    sequence, role, time = event["sequence"], event_parts.role_of(event), event["occurred_at"][11:23]
    by_number, by_content = (f' id="e{sequence}"', f' id="{run.anchors[sequence]}"') if is_home else ("", "")
    link = run.link(sequence, from_elsewhere=not is_home)
    head = [f'<a class="seq"{by_content} href="{link}" title="Link to this event">{sequence}</a>', f"<b>{role}</b>"]
    if title := event_parts.title_of(event):
        head.append(f'<span class="title">{markup.name(title)}</span>')
    if run.agent_colours and (agent := event_parts.agent_of(event)):
        head.append(_tag(agent, f"agent a{run.agent_colours[agent]}", "Agent"))
    if sequence in run.sending:
        head.append(_tag(event_parts.SECRET_SENT.label, "sent", event_parts.SECRET_SENT.meaning))
    for mark in event_parts.marks_of(event):
        head.append(_tag(mark.label, "warn" if mark.is_warning else "", mark.meaning))
    if run.page:
        head.append(f'<a class="time" href="{run.event_url(sequence)}" title="All of this event">{time}</a>')
    else:
        head.append(f'<span class="time">{time}</span>')
    if lacking := event_parts.lacks(event):
        bodies = f'{bodies}<p class="lacks">{markup.name(lacking)}</p>'
    kinds = f"event {role} {event['type'].replace('.', '-')}"
    return f'<article class="{kinds}"{by_number}><header>{" ".join(head)}</header>{bodies}</article>'


def _tag(label: str, tone: str, meaning: str) -> str:
    return f'<span class="tag {tone}" title="{meaning}">{markup.name(label)}</span>'
