"""Times redaction on ordinary agent text, on text built to stall it, and in a sweep of many secrets.

python benchmarks/redaction.py
"""

import base64
import json
import random
import string
import time
from collections.abc import Callable
from functools import partial

from otel_bridge.redaction import Redactor, Secret, Sweeper

KEY = b"benchmark"
RNG = random.Random(0)
COMMON = "the of and to a is for order customer file request error key token password café 订单"
WORDS = COMMON.split() + ["".join(RNG.choices(string.ascii_lowercase, k=RNG.randint(3, 10))) for _ in range(300)]
# Each is repeated to fill a megabyte. `#` stands for twelve random characters.
HOSTILE = [
    *["password=", 'password="', "token: a ", "token=", "Cookie: a=b;", "Bearer ", "a://b:", "mysql -x ", "sk-", "eyJ"],
    *["\\", "\\n", "%3D", "[redacted:", "a,password\n", "-----BEGIN PRIVATE KEY-----", "cGFzc3dvcmQ9"],
    *[
        f"{'token=' * 10} {'x' * 33}",
        "ghp_### ",
        "password=# ",
        "password=#;#&#\n",
        "the password # or # ",
        "x://a:#@b ",
    ],
    *["1\tpassword: #\n", "│ password │ # │\n", "pw  password\na   #\n", "password%3D#%26", "'pw', value='#' "],
    *["00000010: 7061 7373 776f 7264 3d61 6263 3132 330a  password=abc123.\n", "a0000010 ", "cGFzc3dvcmQ9# "],
    *["-----BEGIN PRIVATE KEY-----\n##\n", "###\n-----END PRIVATE KEY-----\n", "kind: Secret\ndata:\n  a: #\n"],
]
HOSTILE_ITEMS = ['{"password":"#"}', '"pw=#"', '{"token":"a"}', '["pw",1,2,3]', '"a b"', "[]"]


def letters(count: int) -> str:
    return "".join(RNG.choices(string.ascii_letters + string.digits, k=count))


def words(count: int) -> str:
    return " ".join(RNG.choices(WORDS, k=count))


def megabyte_of(unit: str) -> str:
    first, *rest = (unit * (10**6 // len(unit.replace("#", "#" * 12).encode()))).split("#")
    return first + "".join(letters(12) + piece for piece in rest)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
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
    print("\nseconds for a megabyte of")
    for unit in HOSTILE:
        print(f"{unit[:40]!r:48}{seconds(partial(redactor.text, megabyte_of(unit), set())):6.2f}")
    for item in HOSTILE_ITEMS:
        document = f'[{megabyte_of(f"{item},")}{{"password":1}}]'
        print(f"{f'JSON of {item}':48}{seconds(partial(redactor.text, document, set())):6.2f}")


def sweeps(redactor: Redactor) -> None:
    def sweeper(passwords: list[str]) -> Sweeper:
        learned: set[Secret] = set()
        redactor.value([{"password": password} for password in passwords], learned)
        return Sweeper(KEY, learned)

    crowd = sweeper([f"Harb{letters(8 + n % 200)}" for n in range(3000)])
    for unit in ("Harb", "Harb# ", "SGFyY", "4861"):
        took = seconds(partial(crowd.text, megabyte_of(unit)))
        print(f"{f'{unit!r}, swept of 3,000 secrets':48}{took:6.2f}")
    logins = sweeper([letters(12 + n % 6) for n in range(300)])
    images = [base64.b64encode(RNG.randbytes(150_000)).decode() for _ in range(200)]
    print(f"\nsweeping 40 MB of base64 of 300 secrets: {seconds(lambda: list(map(logins.text, images))):.2f} s")


if __name__ == "__main__":
    # The server always knows its own token.
    with_token = Redactor(key=KEY, known_values=[letters(43)])
    ordinary(with_token)
    hostile(with_token)
    sweeps(with_token)
