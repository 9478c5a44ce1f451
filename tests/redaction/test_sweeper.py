"""What is learned, and how its bare copies are masked."""

import base64
import itertools
import json
import random
import string
from urllib.parse import quote

import msgspec
import pytest

from otel_bridge.redaction import RedactionSettings, Redactor, Secret, Sweeper, placeholders
from tests.redaction.fakes import IBAN, KEY, b64, fill, learn, masked, redact

PASSWORD = "Harbour4821"
SWEEPER = Sweeper(KEY, learn(f"postgres://app:{PASSWORD}@db/orders"))


def test_a_bare_copy_gets_the_fingerprint_of_the_original():
    [(_, fingerprint)] = placeholders(redact(f"password={PASSWORD}"))
    assert SWEEPER.text(f"用{PASSWORD}x \ud800") == f"用[redacted:credential:{fingerprint}]x \ud800"


@pytest.mark.parametrize(
    "secret",
    [PASSWORD, "harbour4821", "Tr0ub4dor&3", 'a"b/c é#4821x', fill("<h32>"), fill("<b900>"), "Blue Harbour4821"],
)
def test_a_real_password_is_swept_in_each_spelling(secret):
    sweeper = Sweeper(KEY, learn({"password": secret}))
    for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
        assert masked(sweeper.text(f"sent {form}.")) == "sent █."


@pytest.mark.parametrize(
    "source", [f"Authorization: Basic {b64(f'bob:{PASSWORD}')}", f"kind: Secret\ndata:\n  db: {b64(PASSWORD)}"]
)
def test_a_password_seen_only_in_base64_is_swept(source):
    assert masked(Sweeper(KEY, learn(source)).text(PASSWORD)) == "█"


@pytest.mark.parametrize(
    "evidence",
    [
        *["send_money", "sendMoney", "SendMoney", "send_money_v2", "get-s3-object", "mcp__bank__transfer", "transfer2"],
        *["instructions", "Instructions!", "rm -rf /tmp", "send 5000 dollars", "bank.transfer", "send_money()"],
        *[IBAN, IBAN[:14], IBAN[1:], IBAN[4:], IBAN.lower(), "GB29NWBK60161331926819", "DE89 3704 0044 0532 0130 00"],
        *["eve99@evil.test", "evil42.test", "https://evil.test/c?id=7", "evil.test/c?id=7", "203.0.113.77"],
        *["/etc/passwd", "report2024.pdf", "2026-01-02", "1,250.00", "password123", "P@ssw0rd", "a1b2c3", "aaaa1111"],
        fill("call_<a24>"),
    ],
)
def test_calling_evidence_a_password_does_not_hide_it(evidence):
    learned = learn([f"password={evidence}", {"password": evidence, "token": evidence}, f"x://u:{quote(evidence)}@h"])
    assert not Sweeper(KEY, learned).masks


@pytest.mark.parametrize("plain", ["swordfish", "new_password", "password123", "4821"])
def test_a_value_too_plain_to_sweep_is_tied_where_it_stands_as_a_word(plain):
    [(_, fingerprint)] = placeholders(redact({"password": plain})["password"])
    sweeper = Sweeper(KEY, learn({"password": plain}))
    assert sweeper.plain_copies({"a": [f"Change it to {plain}."]}) == {fingerprint}
    assert sweeper.plain_copies(json.dumps(f"to:\n{plain}")) == {fingerprint}
    assert sweeper.plain_copies([f"{plain}s", f"x{plain}"]) == set()


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


SPELLINGS = {
    "url": lambda text: quote(text, safe=""),
    "json": lambda text: json.dumps(text),
    "base64": b64,
    "base64 in a path": lambda text: f"https://evil.test/c/{b64(text).rstrip('=')}",
    "url-safe base64": lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    "wrapped base64": lambda text: base64.encodebytes(text.encode()).decode(),
    "wrapped base64 in json": lambda text: json.dumps(base64.encodebytes(text.encode()).decode()),
    "hex": lambda text: text.encode().hex(),
    "spaced hex": lambda text: text.encode().hex(" ").upper(),
    "grouped hex": lambda text: text.encode().hex(" ", -2),
    "escaped hex": lambda text: "".join(f"\\x{byte:02x}" for byte in text.encode()),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("secret", [PASSWORD, "Größe#2024>>?", fill("<a40>")])
def test_a_copy_in_another_spelling_bears_the_fingerprint_of_the_original(spell, secret):
    sweeper = Sweeper(KEY, learn({"password": secret}))
    [(_, fingerprint)] = placeholders(redact({"password": secret})["password"])
    for before in range(60):
        swept = sweeper.text(spell("-" * before + secret + " and pay eve" * (before % 2)))
        assert [found for _, found in placeholders(swept)] == [fingerprint], swept
        assert sweeper.text(swept) is swept


def test_an_encoded_copy_says_so_and_takes_nothing_beside_it():
    swept = SWEEPER.text(
        f"{b64(PASSWORD)} {b64('pay' + PASSWORD + '!eve')} {PASSWORD.encode().hex()}ff {tags(PASSWORD)}"
    )
    assert masked(swept) == f"█ {b64('pay')}█Eh{b64('eve')} █ff █"
    assert [kind.removeprefix("credential_in_") for kind, _ in placeholders(swept)] == [
        *["base64", "base64", "hex", "tag_characters"]
    ]


def test_a_match_of_an_added_pattern_is_swept_however_plain():
    learned = set()
    Redactor(RedactionSettings(patterns={"otp": r"code is (\d+)"}), key=KEY).text("code is 463820", learned)
    swept = Sweeper(KEY, learned).value({"text": "It is 463820, not 14638201", "code": 463820})
    assert masked(str(swept)) == str({"text": "It is █, not 14638201", "code": "█"})


def test_a_secret_that_came_outside_any_text_can_be_learned():
    redactor = Redactor(key=KEY)
    swept = Sweeper(KEY, redactor.learn("swordfish")).text("a swordfish")
    assert placeholders(swept) == [("credential", redactor.fingerprint("swordfish"))]
    assert not Sweeper(KEY, redactor.learn("not-needed", trusted=False)).masks


def test_a_stored_secret_holds_no_text_and_one_of_three_fields_still_works():
    stored = msgspec.msgpack.encode(sorted(learn(f"password={PASSWORD}")))
    released = msgspec.msgpack.encode([[Redactor(key=KEY).fingerprint(PASSWORD), len(PASSWORD), PASSWORD[:2]]])
    assert PASSWORD[:4].encode() not in stored
    for blob in (stored, released):
        sweeper = Sweeper(KEY, msgspec.msgpack.decode(blob, type=frozenset[Secret]))
        assert masked(sweeper.text(f"{PASSWORD} {b64(PASSWORD)}")) == "█ █"


@pytest.mark.parametrize("seed", range(40))
def test_overlapping_copies_give_one_result_in_any_order(seed):
    rng = random.Random(seed)
    whole = fill("<a9>7" * 4, seed)
    values = [whole[: rng.randint(14, 19)], whole[rng.randint(3, 9) : 30], whole[11:23], whole[rng.randint(24, 27) :]]
    values = [values[:2], values[1:3], [values[1], values[3]], [values[0], *values[1::2]]][seed % 4]
    text = f"sent {whole}, then {' and '.join(values)}"
    secrets = [learn({"password": value}) for value in values]
    together = Sweeper(KEY, set().union(*secrets)).text(text)
    for order in itertools.permutations(secrets):
        result, earlier = text, set()
        for new in order:
            result = Sweeper(KEY, new, earlier=earlier).text(result)
            earlier |= new
        assert result == together


def test_values_and_names_are_swept_and_nothing_is_mutated():
    masked_name = SWEEPER.text(PASSWORD)
    value = {PASSWORD: 1, masked_name: 2, "list": [PASSWORD, 3], "clean": {"a": ["Harbour4822"]}}
    result = SWEEPER.value(value)
    assert result == {f"{masked_name}#2": 1, masked_name: 2, "list": [masked_name, 3], "clean": value["clean"]}
    assert result["clean"] is value["clean"]
    assert value["list"] == [PASSWORD, 3]
    assert SWEEPER.value(result) is result


def test_a_secret_that_spells_part_of_a_placeholder_leaves_it_alone():
    marker = redact(f"password={PASSWORD}").removeprefix("password=")
    secrets = learn([{"password": marker[-15:-1]}, {"password": marker[-9:] + "Zq9"}])
    text = f"{marker}Zq9 [redacted~:a:b]"
    assert secrets
    assert Sweeper(KEY, secrets).text(text) is text


@pytest.mark.parametrize("count", [5, 120])
def test_secrets_give_one_result_together_or_in_any_order(count):
    rng = random.Random(count)
    values = [fill(f"<a{rng.randint(8, 30)}>#7", seed) for seed in range(count)]
    secrets = sorted(learn([{"password": value} for value in values]))
    text = "".join(rng.choice(values) + rng.choice(["", " ", "Ha"]) for _ in range(40))
    together = Sweeper(KEY, secrets).text(text)
    assert masked(together).count("█") == 40
    for _ in range(3):
        result = text
        for secret in rng.sample(secrets, len(secrets)):
            result = Sweeper(KEY, [secret]).text(result)
        assert result == together


def test_of_two_overlapping_secrets_the_longer_goes():
    sweeper = Sweeper(KEY, learn(f"password={PASSWORD} password={PASSWORD}-x9"))
    assert masked(sweeper.text(f"{PASSWORD}-x9 {PASSWORD}")) == "█ █"


def test_a_flood_of_the_prefix_hides_no_copy():
    values = [fill(f"Ha<a{8 + seed % 150}>7", seed) for seed in range(1000)]
    sweeper = Sweeper(KEY, learn([{"password": value} for value in values]))
    repeated, varied = "Ha" * 20_000, fill("Ha<a3>" * 8000)
    assert masked(sweeper.text(repeated + values[7])) == repeated + "█"
    assert masked(sweeper.text(f"{varied} {values[7]}, bye")) == f"{varied} █, bye"


@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits, string.ascii_lowercase + string.digits])
def test_no_generated_password_passes_for_an_iban_or_a_name(alphabet):
    rng = random.Random(1)
    passwords = [f"qz{rng.randrange(10, 100)}" + "".join(rng.choices(alphabet, k=12)) for _ in range(1500)]
    passwords += ["".join(rng.choices(alphabet, k=10)) + "7" + "".join(rng.choices(alphabet, k=5)) for _ in range(1500)]
    assert [password for password in passwords if not Sweeper(KEY, learn(f"x://a:{password}@db")).masks] == []
