"""A report's secret flows, arranged so that what left comes first."""

from typing import NamedTuple

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction.placeholder import placeholder

SENDING_TYPES = ("tool.call", "command.result", "file.change")


class Stop(NamedTuple):
    """The events in which a secret went one way: all its calls of one tool, say."""

    way: str
    name: str
    is_sent: bool
    sequences: list[int]


class SecretRoute(NamedTuple):
    placeholder: str
    summary: str
    # Where it was sent, with the newest destination first. Then where else it was, in order.
    stops: list[Stop]

    @property
    def is_sent(self) -> bool:
        return self.stops[0].is_sent


def secret_routes(report: dict[str, Json]) -> list[SecretRoute]:
    """Those that were sent come first, and of them those that went to the most tools."""
    routes = [
        SecretRoute(placeholder(flow["kind"], flow["fingerprint"]), flow["summary"], _stops(flow["places"]))
        for flow in report["secret_flows"]
    ]
    return sorted(routes, key=lambda route: -sum(stop.is_sent for stop in route.stops))


def _stops(places: list[dict[str, Json]]) -> list[Stop]:
    stops: dict[tuple[str, str], Stop] = {}
    for place in places:
        way, name = _way(place)
        stop = stops.setdefault((way, name), Stop(way, name, place["type"] in SENDING_TYPES, []))
        stop.sequences.append(place["sequence"])
    sent = [stop for stop in stops.values() if stop.is_sent]
    return sent[::-1] + [stop for stop in stops.values() if not stop.is_sent]


def _way(place: dict[str, Json]) -> tuple[str, str]:
    if place["type"] == "tool.call":
        return "sent to", place["name"]
    if place["type"] == "tool.result":
        return "came from", place["name"]
    if role := place.get("role"):
        return f"in a message from the {role}", ""
    return "in the event", place.get("name") or place["type"]
