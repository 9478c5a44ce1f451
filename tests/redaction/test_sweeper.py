"""What is learned, and how its bare copies are masked."""

import json
import random
import string
from urllib.parse import quote

import pytest

from otel_bridge.redaction import Sweeper, placeholders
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
    assert (
        learn([f"password={evidence}", {"password": evidence, "token": evidence}, f"x://u:{quote(evidence)}@h"])
        == set()
    )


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
    assert [password for password in passwords if not learn(f"postgres://app:{password}@db.example")] == []
