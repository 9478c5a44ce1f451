"""For each masked secret, every event that held it."""

import msgspec

from otel_bridge.processors.masking.trails import secrets_in
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.report.capture_report import SecretFlow, SecretPlace


def secret_flows(events: list[Event]) -> list[SecretFlow]:
    """`events` are uncut."""
    # Most runs hold none, which one look at all events tells.
    encoded = msgspec.json.encode(events)
    if b"[redacted:" not in encoded and otel.PLAIN_COPY_OF.encode() not in encoded:
        return []
    places: dict[str, list[SecretPlace]] = {}
    for event in events:
        data = event["data"]
        for fingerprint, kind in secrets_in(event).items():
            where = {key: data[key] for key in ("role", "name", "call_id") if key in data}
            places.setdefault(fingerprint, []).append(SecretPlace(event["sequence"], event["type"], kind, **where))
    return [SecretFlow(fingerprint, seen[0].kind, _summary(seen), seen) for fingerprint, seen in places.items()]


def _summary(places: list[SecretPlace]) -> str:
    def phrase(place: SecretPlace) -> str:
        if place.type == "tool.result":
            return f"came from `{place.name}`"
        if place.type == "tool.call":
            return f"was sent to `{place.name}`"
        return f"was in a message from the {place.role}" if place.role else f"was in a {place.type} event"

    return ", ".join(dict.fromkeys(map(phrase, places)))
