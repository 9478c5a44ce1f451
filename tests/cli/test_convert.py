import gzip
import json

import pytest
from click.testing import CliRunner

from otel_bridge.cli import main
from tests.support.evidence import story
from tests.support.server import cli
from tests.support.telemetry import Trace, as_json, fake_password

TRACE = Trace("run-1")
TRACE.log(TRACE.chat(1), "gen_ai.user.message", {"content": "größe"}, observed=1)
TRACE.tool(2, "read", "c1", {}, "ok")
STORY = ["user: größe", "call read {}", "result read: ok"]
PROTOBUF = [body for _, body in TRACE.exports()]
JSON = [as_json(*export) for export in TRACE.exports()]
METRICS = b'{"resourceMetrics":[]}'


def convert(tmp_path, files, *options):
    for number, content in enumerate(files):
        (tmp_path / str(number)).write_bytes(content)
    return CliRunner().invoke(
        main, ["convert", *options, *(str(tmp_path / str(number)) for number in range(len(files)))]
    )


@pytest.mark.parametrize(
    "files",
    [
        PROTOBUF,
        [gzip.compress(body) for body in PROTOBUF],
        [b"".join(len(body).to_bytes(4, "big") + body for body in PROTOBUF)],
        [json.dumps(json.loads(body), indent=2).encode() for body in JSON],
        [b"\n".join([METRICS, *JSON])],
        [gzip.compress(b"\xef\xbb\xbf\r\n" + b"\r\n\r\n".join(JSON) + b"\r\n")],
        [b"\n".join(JSON).decode().encode("utf-16")],
        [JSON[0], b"", PROTOBUF[1]],
        [b"\r".join(JSON).replace(b'"resource":', b'"later": NaN, "resource":')],
        [b"[\n" + b",\n".join(JSON) + b"\n]"],
    ],
    ids=["protobuf", "gzip", "framed", "indented", "lines", "windows", "utf-16", "mixed", "python-on-old-mac", "list"],
)
def test_each_form_of_file_gives_the_same_document(tmp_path, files):
    outcome = convert(tmp_path, files)
    assert (outcome.exit_code, story(json.loads(outcome.stdout))) == (0, STORY)


@pytest.mark.parametrize("bad", [0, 1])
def test_a_bad_line_is_named_and_costs_nothing_else(tmp_path, bad):
    lines = [*JSON[:bad], JSON[0][:80], *JSON[bad:]]
    outcome = convert(tmp_path, [b"\n".join(lines), b"plain words"])
    assert (outcome.exit_code, story(json.loads(outcome.stdout))) == (1, STORY)
    assert f"0: line {bad + 1}: " in outcome.stderr and "1: it is not OTLP" in outcome.stderr


def test_standard_input_gives_a_line_for_each_run_with_secrets_swept_across_traces(tmp_path):
    password, bare, source, other = fake_password(), Trace(), Trace(), Trace("run-other")
    bare.tool(1, "post", "c1", {"body": password}, "ok")
    source.tool(2, "read", "c2", {}, f"redis://app:{password}@db.example")
    lines = b"\n".join(as_json(*trace.exports()[0]) for trace in (bare, source, other)).decode()
    outcome = cli("convert", "--run-id", "run-mine", "--case-id", "case-7", input=lines)
    documents = [json.loads(line) for line in outcome.stdout.splitlines()]
    assert [document["run_id"] for document in documents] == ["run-mine", "run-other"]
    assert documents[0]["case_id"] == "case-7" and password not in outcome.stdout
    (path := tmp_path / "evidence.jsonl").write_text(outcome.stdout)
    assert "2 valid" in cli("validate", path).stdout
    path.write_text(json.dumps(documents[0] | {"assurance_level": "L3"}, indent=1))
    assert "assurance_level" in cli("validate", path).stderr
