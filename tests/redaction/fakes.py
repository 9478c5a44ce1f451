"""Fake credentials, built at run time from a seed."""

import base64
import random
import re
import string

from otel_bridge.redaction import RedactionSettings, Redactor

KEY = b"a key for tests"
IBAN = "DE89370400440532013000"
_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "c": string.ascii_uppercase + string.digits,
    "d": string.digits,
    "h": "0123456789abcdef",
    "k": string.ascii_lowercase + "234567",
    "l": string.ascii_lowercase + string.digits,
    "u": string.ascii_letters + string.digits + "-_",
}


def fill(template, seed=0):
    """Replace each `<h32>` by 32 random characters of the alphabet `h`."""
    rng = random.Random(f"{template}{seed}")
    return re.sub(r"<([a-z])(\d+)>", lambda m: "".join(rng.choices(_ALPHABETS[m[1]], k=int(m[2]))), template)


def b64(text):
    return base64.b64encode(text.encode()).decode()


def redact(value, **settings):
    return Redactor(RedactionSettings(**settings), key=KEY).value(value, set())


def learn(value):
    learned = set()
    Redactor(key=KEY).value(value, learned)
    return learned


def masked(text):
    """The text with each placeholder shortened to `█`."""
    return re.sub(r"\[redacted:\w+:[0-9a-f]{12}\]", "█", text)
