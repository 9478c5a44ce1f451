"""Times redaction on ordinary agent text, and on text built to stall it.

python benchmarks/redaction.py
"""

import json
import random
import string
import time
from collections.abc import Callable
from functools import partial

from otel_bridge.redaction import Redactor, Secret, Sweeper

KEY = b"benchmark"
RNG = random.Random(0)
WORDS = [
    "the",
    "of",
    "and",
    "to",
    "a",
    "is",
    "for",
    "order",
    "customer",
    "file",
    "request",
    "error",
    "key",
    "token",
    "password",
    "café",
    "订单",
]
WORDS += ["".join(RNG.choices(string.ascii_lowercase, k=RNG.randint(3, 10))) for _ in range(300)]


def letters(count: int) -> str:
    return "".join(RNG.choices(string.ascii_letters + string.digits, k=count))


def words(count: int) -> str:
    return " ".join(RNG.choices(WORDS, k=count))


def seconds(work: Callable[[], object], repeats: int) -> float:
    best = float("inf")
    for _ in range(repeats):
        start = time.process_time()
        work()
        best = min(best, time.process_time() - start)
    return best


def ordinary(redactor: Redactor) -> None:
    samples: dict[str, Callable[[], object]] = {
        "short name": lambda: "search_docs",
        "call id": lambda: f"call_{letters(24)}",
        "call id in hexadecimal": lambda: f"call_{RNG.randbytes(12).hex()}",
        "small arguments": lambda: {"query": words(6), "limit": 5},
        "1.5 KB of prose": lambda: words(210),
        "1.5 KB of JSON": lambda: json.dumps([{"id": n, "note": words(10)} for n in range(16)], ensure_ascii=False),
        "1.5 KB of JSON with escapes": lambda: json.dumps({"out": "\n".join(words(10) for _ in range(20))}),
        "1.5 KB with a token": lambda: f"{words(100)} ghp_{letters(36)} {words(100)}",
        "1.5 KB with a password": lambda: f"{words(100)} password={letters(12)} {words(100)}",
    }
    for name, make in samples.items():
        values = [make() for _ in range(500)]
        took = seconds(partial(lambda values: [redactor.value(value, set()) for value in values], values), 7)
        print(f"{name:32}{took / len(values) * 1e6:8.2f} µs")


def hostile(redactor: Redactor) -> None:
    learned: set[Secret] = set()
    redactor.value([{"password": f"Ha{letters(8 + n % 200)}"} for n in range(3000)], learned)
    sweep, redact = Sweeper(KEY, learned).text, partial(redactor.text, learned=set())
    units = [
        "password=",
        'password="',
        "token: a ",
        "sk-",
        "eyJ",
        "a://b:",
        "\\",
        "\\n",
        "%3D",
        "mysql -x ",
        "[redacted:",
    ]
    units += ["a,password\n", "-----BEGIN PRIVATE KEY-----", "Cookie: a=b;", "Bearer ", "token=", "cGFzc3dvcmQ9"]
    floods: list[tuple[str, Callable[[str], str], Callable[[], str]]] = [
        *((repr(unit), redact, partial(str, unit)) for unit in units),
        ("short crowds", redact, lambda: f"{'token=' * 10} {'x' * 33}"),
        ("real tokens", redact, lambda: f"ghp_{letters(36)} "),
        ("real passwords", redact, lambda: f"password={letters(12)} "),
        ("sweep: prefix repeated", sweep, lambda: "Ha"),
        ("sweep: prefix and noise", sweep, lambda: f"Ha{letters(3)} "),
    ]
    print(f"\n{'seconds per MB, at':32}  0.1 MB    1 MB")
    for name, work, unit in floods:
        text = "".join(unit() for _ in range(10**6 // len(unit())))
        small, large = (seconds(partial(work, part), 1) for part in (text[: 10**5], text))
        print(f"{name:32}{small * 10:8.2f}{large:8.2f}")


if __name__ == "__main__":
    # The server always knows its own token.
    with_token = Redactor(key=KEY, known_values=[letters(43)])
    ordinary(with_token)
    hostile(with_token)
