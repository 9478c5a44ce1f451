import pytest

from otel_bridge.config import ConfigError, load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text):
        (tmp_path / "bridge.yaml").write_text(text)
        return load_config(tmp_path / "bridge.yaml")

    return load


def header(load, written):
    config = load(f"exporters:\n  otlp:\n    endpoint: http://localhost:1\n    headers:\n      key: {written}\n")
    return config.exporters.otlp.headers["key"].get_secret_value()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("${WORD}", "plum"),
        ("a ${env:WORD} and ${WORD}}", "a plum and plum}"),
        ("${env:NOT_SET_ANYWHERE:-${WORD}}", "plum"),
        ("x${env:NOT_SET_ANYWHERE:-}", "x"),
        ("${env:${POINTER}}", "plum"),
        ("Bearer ${file:token}", "Bearer pear"),
        ("$${WORD} $$$$ $WORD $$${WORD} ${WORD", "${WORD} $$ $WORD $plum ${WORD"),
    ],
)
def test_references_are_filled_in(load, monkeypatch, tmp_path, written, expected):
    monkeypatch.setenv("WORD", "plum")
    monkeypatch.setenv("POINTER", "WORD")
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfpear\r\n")
    assert header(load, written) == expected


@pytest.mark.parametrize("value", ["0123", "true", "[abc]", "a: b", "{x", "a$$b${c}", "2027-13-45", "[a$$b]", "[${x}]"])
def test_an_option_that_takes_text_gets_the_value_as_it_is(load, monkeypatch, value):
    monkeypatch.setenv("VALUE", value)
    assert header(load, "${VALUE}") == value


def test_one_reference_alone_can_be_a_section_or_a_list(load, monkeypatch, tmp_path):
    monkeypatch.setenv("KINDS", "[email, phone]")
    (tmp_path / "redaction.yaml").write_text("personal_data: ${KINDS}\nkeys: [pin]\n")
    redaction = load("processors:\n  redaction: ${file:redaction.yaml}\n").processors.redaction
    assert (sorted(redaction.personal_data), list(redaction.keys)) == (["email", "phone"], ["pin"])


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("${NOT_SET_ANYWHERE}", "service: the environment variable NOT_SET_ANYWHERE is not set"),
        ("${file:absent}", "service: absent: No such file"),
        ("${vault:hidden/name}", "service: unknown kind of reference"),
        ("${file:bridge.yaml}", "go round in a circle"),
        ("&self [*self]", "an alias in it holds itself"),
        ("2027-13-45", "put it in quotes"),
    ],
)
def test_a_bad_reference_is_named_with_its_key(load, written, message):
    with pytest.raises(ConfigError, match=message):
        load(f"service: {written}\n")
