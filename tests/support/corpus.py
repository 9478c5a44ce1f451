"""The captures in tests/corpus: real OTLP from unmodified emitters that played a scenario against a scripted model."""

import json
import random
import string
from dataclasses import dataclass
from pathlib import Path

from tests.support.scripted_model import SCENARIOS

FOLDER = Path(__file__).parents[1] / "corpus" / "captures"
# Such as "strands/rent".
CAPTURES = sorted(meta.parent.relative_to(FOLDER).as_posix() for meta in FOLDER.glob("*/*/meta.json"))
_MIXED = string.ascii_letters + string.digits
# The prefix, alphabet and length of what replaces each stand-in. The length is the stand-in's, so protobuf stays whole.
_SHAPES = {
    "GITHUB": ("ghp_", _MIXED, 40),
    "AWS": ("AKIA", string.ascii_uppercase + "234567", 20),
    "PASSWORD": ("Qz7", _MIXED, 24),
}


@dataclass(frozen=True)
class Capture:
    folder: Path
    meta: dict
    scenario: dict
    # Each is (signal, body, is_json).
    exports: list
    # The fake credentials that the exports hold, and that a reader can know for credentials.
    secrets: list

    @property
    def telemetry(self):
        return b"".join(body for _, body, _ in self.exports)


def load(name):
    """The capture, with a fresh fake credential for each stand-in."""
    folder = FOLDER / name
    meta = json.loads((folder / "meta.json").read_text(encoding="utf-8"))
    fakes = {
        kind: prefix + "".join(random.choices(alphabet, k=size - len(prefix)))
        for kind, (prefix, alphabet, size) in _SHAPES.items()
    }
    exports = []
    for path in sorted(folder.glob("[0-9]*")):
        body = path.read_bytes()
        for kind, fake in fakes.items():
            body = body.replace(f"ZZCREDENTIAL{kind}".ljust(len(fake), "Z").encode(), fake.encode())
        exports.append((path.stem.split("-")[1], body, path.suffix == ".json"))
    # The password has no shape of its own: it is known only from the database URL.
    signs = {**fakes, "PASSWORD": f":{fakes['PASSWORD']}@"}
    secrets = [fakes[kind] for kind, sign in signs.items() if any(sign.encode() in body for _, body, _ in exports)]
    return Capture(folder, meta, SCENARIOS[meta["scenario"]], exports, secrets)
