"""What the address of a list asks for, and the addresses of the lists beside it."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import QueryParams

from otel_bridge.inspector.sessions import ROOT
from otel_bridge.questions.run_filter import LISTS, FilterError, RunFilter

# Not `value`: a secret must not stand in an address.
_SINGLE = ("since", "until", "text")


class ListAddress:
    def __init__(self, parameters: QueryParams, kept: tuple[str, ...] = ()) -> None:
        """A filter that is wrong is left out, and named in `faults`. Links pass the parameters in `kept` on."""
        given: dict[str, Any] = {name: parameters.getlist(name) for name in LISTS}
        given |= {name: parameters.get(name) for name in _SINGLE}
        given["unjudged"] = parameters.get("unjudged", "").lower() in ("true", "1")
        self.faults: dict[str, str] = {}
        while True:
            try:
                self.wanted = RunFilter(**given)
                break
            except FilterError as error:
                self.faults[error.name] = error.fault
                del given[error.name]
        self.kept = {name: value for name in kept if (value := parameters.get(name))}

    def url(self, path: str = "/", **changes: object) -> str:
        """With the same filters, but for `changes`. One that is None or empty is dropped."""
        values = self.wanted.given | self.kept | changes
        present = {name: "true" if value is True else value for name, value in values.items() if value}
        return ROOT + path + (f"?{urlencode(present, doseq=True)}" if present else "")

    def unfiltered(self, path: str = "/", **changes: object) -> str:
        return self.url(path, **dict.fromkeys(self.wanted.given) | changes)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Its filters, as a form would send them."""
        return parse_qsl(urlencode(self.wanted.given, doseq=True))

    def toggling(self, flag: str) -> str:
        flags = self.wanted.flag
        return self.url(flag=[one for one in flags if one != flag] if flag in flags else [*flags, flag])

    def adding_label(self, pair: str) -> str:
        return self.url(label=list(dict.fromkeys([*self.wanted.label, pair])))
