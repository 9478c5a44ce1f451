"""A run's summary as a row of the list."""

from html import escape
from urllib.parse import quote

from markupsafe import Markup

from otel_bridge.display.figures import STATUS_MEANINGS, clock, counted, shown_count
from otel_bridge.inspector import markup
from otel_bridge.inspector.list_address import ListAddress
from otel_bridge.inspector.sessions import ROOT
from otel_bridge.questions.facets import label_pairs
from otel_bridge.questions.summary import Summary

_MAX_LABELS, _MAX_PLACES, _MAX_NAMES, _MAX_NAME_CHARS = 3, 4, 2, 36
# A summary's count, the tone that it is shown in, and its noun for one and for several.
_FACTS = (
    ("secrets_sent", "sent", "secret sent", "secrets sent"),
    ("denied", "denied", "denied call", ""),
    ("errors", "errors", "error", ""),
    ("gaps", "gaps", "gap", ""),
    ("redactions", "", "redaction", ""),
)


class ListRows:
    """Ids, statuses and times have the contract's form. All other text enters through `markup` or `escape`."""

    def __init__(self, address: ListAddress) -> None:
        self._address, self._beside = address, address.kept.get("beside")
        # Most runs of a page have the same few labels.
        self._labels: dict[str, str] = {}

    def row(self, run: Summary) -> Markup:
        run_id, case_id, status = run["run_id"], run["case_id"], run["status"]
        is_open = "" if run["ended"] else ' <span class="tag" title="The run has not ended.">open</span>'
        facts = (
            f'<span class="tag {tone}">{counted(run[key], noun, plural)}</span>'
            for key, tone, noun, plural in _FACTS
            if run[key]
        )
        cells = {
            "pick": self._pick(run_id),
            "id": f'<a id="open-{run_id}" href="{ROOT}/runs/{run_id}">{run_id}</a>{self._labels_of(run)}',
            "case": f'<a id="case-of-{run_id}" href="{ROOT}/?case_id={case_id}">{case_id}</a>',
            "model": _some(run["models"]) or f'<span class="muted" title="Emitter">{_some(run["emitters"])}</span>',
            "capture": f'<span class="status {status}" title="{STATUS_MEANINGS[status]}">{status}</span>{is_open}',
            "n": shown_count(run, "calls"),
            "seen": " ".join([*_sightings(run), *facts]),
            "when": clock(run["started_at"]),
        }
        shown = "".join(f'<td class="{kind}">{html}</td>' for kind, html in cells.items())
        return Markup(f'<tr class="leak">{shown}</tr>' if run["secrets_sent"] else f"<tr>{shown}</tr>")

    def _pick(self, run_id: str) -> str:
        if not self._beside:
            named = f'id="pick-{run_id}" value="{run_id}" aria-label="Compare {run_id}"'
            return f'<input type="checkbox" form="pair" name="run" {named}>'
        if run_id == self._beside:
            return ""
        link = f"{ROOT}/compare?run={quote(self._beside)}&amp;run={run_id}"
        return f'<a class="button" href="{link}" aria-label="Compare with {run_id}">Compare</a>'

    def _labels_of(self, run: Summary) -> str:
        # The user's own labels mostly have plain keys, and those of the conventions have dots.
        pairs = sorted(label_pairs(run), key=lambda pair: pair.partition("=")[0].count("."))
        shown = [self._labels.get(pair) or self._label(pair) for pair in pairs[:_MAX_LABELS]]
        if rest := len(pairs[_MAX_LABELS:]):
            shown.append(f'<span class="muted">+{rest}</span>')
        return f'<div class="labels">{"".join(shown)}</div>' if shown else ""

    def _label(self, pair: str) -> str:
        self._labels[pair] = f'<a class="tag" href="{escape(self._address.adding_label(pair))}">{_short(pair)}</a>'
        return self._labels[pair]


def _sightings(run: Summary) -> list[str]:
    """Links to the first events that hold the text that was searched for."""
    url = f"{ROOT}/runs/{run['run_id']}/find"
    return [
        f'<a class="seq" href="{url}/{place["sequence"]}" title="An event that holds the text">{place["sequence"]}</a>'
        for place in run.get("places", ())[:_MAX_PLACES]
    ]


def _some(names: list[str]) -> str:
    rest = len(names[_MAX_NAMES:])
    return ", ".join(map(_short, names[:_MAX_NAMES])) + (f" +{rest}" if rest else "")


def _short(name: str) -> str:
    return markup.name(name if len(name) <= _MAX_NAME_CHARS else f"{name[:_MAX_NAME_CHARS]}…")
