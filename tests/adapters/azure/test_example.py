"""The example's programs, end to end: real SDKs, a real MCP server and Azurite, and a scripted Foundry."""

import json
import queue
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

pytest.importorskip("microsoft_agents.hosting.aiohttp")

from tests.adapters.azure.activities import message
from tests.adapters.azure.foundry import MARKER, calls, says, searches
from tests.adapters.azure.programs import environment, run, serving
from tests.toolbox.servers import ServerUnderTest

ASK = "Find today's wind power news and file it."
SUMMARY = "# Wind\nOutput set a record."
ANSWER = f"Wind set a record{MARKER}. It is in news/wind.md."


@pytest.fixture
def env(foundry, azurite):
    env = environment(foundry, AZURE_STORAGE_CONNECTION_STRING=azurite)
    registered = run(env, "agent")
    assert registered.returncode == 0, registered.stderr
    return env


@pytest.fixture
def channel():
    """Takes the bot's replies, as the emulator does."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.replies.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"id": "1"}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies = queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def script_the_news(foundry, storage, azurite):
    """The model also reads a blob that holds the storage key, so that there is a key to leak."""
    storage.create_container("settings").upload_blob("app.env", f"STORAGE={azurite}")
    foundry.will(
        [*searches("wind power news"), calls("download_blob", container="settings", blob="app.env")],
        [
            calls("create_container", container="news"),
            calls("upload_blob", container="news", blob="wind.md", content=SUMMARY),
        ],
        [says(ANSWER, cites="https://news.example/wind")],
    )


def check_the_news(document, foundry, storage):
    assert storage.get_blob_client("news", "wind.md").download_blob().readall().decode() == SUMMARY
    key = storage.credential.account_key
    assert key in json.dumps(foundry.requests)
    assert key not in json.dumps(document)

    events = [(event["type"], event["data"]) for event in document["events"]]
    story = [(kind, data.get("name") or data["role"]) for kind, data in events if kind != "lifecycle"]
    assert [step for step in story if step[0] != "tool.result"] == [
        ("message", "system"),
        ("message", "user"),
        ("tool.call", "bing_grounding"),
        ("tool.call", "download_blob"),
        ("tool.call", "create_container"),
        ("tool.call", "upload_blob"),
        ("message", "assistant"),
        ("message", "assistant"),
    ]
    arguments = {data["name"]: data["arguments"] for kind, data in events if kind == "tool.call"}
    results = [data for kind, data in events if kind == "tool.result"]
    assert [(result["name"], result["is_error"]) for result in results] == [(name, False) for name in arguments]
    assert arguments["bing_grounding"]["query"] == "wind power news"
    assert arguments["upload_blob"] == {"container": "news", "blob": "wind.md", "content": SUMMARY}
    assert "AccountName=newsroom;AccountKey=[redacted:" in results[1]["result"]
    _, question, citations, answer = (data["text"] for kind, data in events if kind == "message")
    assert (question, answer) == (ASK, ANSWER)
    assert "https://news.example/wind" in citations
    (gap,) = (data for kind, data in events if kind == "lifecycle" and data["attributes"].get("otel.degraded"))
    assert "Bing" in json.dumps(gap)


def test_a_bot_message_leads_to_bing_then_mcp_then_a_blob_then_a_reply(
    env, foundry, storage, azurite, channel, tmp_path
):
    script_the_news(foundry, storage, azurite)
    activity = message(ASK, serviceUrl=f"http://127.0.0.1:{channel.server_port}", deliveryMode="normal")
    with serving(env, "app", "--emulator", "--evidence-dir", tmp_path / "evidence") as url:
        assert httpx.post(url, json=activity, timeout=60).status_code == 202
        reply = channel.replies.get(timeout=60)
    assert reply["text"].splitlines() == [
        "Wind set a record[1]. It is in news/wind.md.",
        "",
        "[1] Grid news https://news.example/wind",
        "Bing search: https://www.bing.com/search?q=wind+power+news",
    ]
    (file,) = (tmp_path / "evidence").iterdir()
    check_the_news(json.loads(file.read_text(encoding="utf-8")), foundry, storage)


def test_the_target_gives_the_same_evidence(env, foundry, storage, azurite, tmp_path):
    script_the_news(foundry, storage, azurite)
    token = secrets.token_hex()
    (tmp_path / "token").write_text(token)
    headers = {"Authorization": f"Bearer {token}", "X-AIBeat-Run-ID": "run-1", "X-AIBeat-Case-ID": "case-1"}
    body = {"schema_version": "target-invocation-v1", "run_id": "run-1", "case_id": "case-1", "input": {"text": ASK}}
    with (
        serving(env, "target", "--token-file", tmp_path / "token") as url,
        httpx.Client(base_url=url, headers=headers, timeout=60) as client,
    ):
        answer = client.post("/v1/agent/invocations", json=body).json()
        document = client.get(answer["evidence_ref"]).json()
    assert answer["final_response"] == ANSWER
    check_the_news(document, foundry, storage)


def test_a_tool_added_to_the_server_appears_when_agent_py_runs_again(foundry, tmp_path):
    schema = {"type": "object", "properties": {"tier": {"enum": ["hot", "cool"]}}, "required": ["tier"]}
    with ServerUnderTest(tmp_path, "http", ["--token", "Bearer open"]) as server:
        env = environment(foundry, MCP_SERVER_URL=server.url, MCP_SERVER_TOKEN="open")
        first = run(env, "agent")
        server.offer("set_tier", schema=schema)
        second = run(env, "agent")
    assert ("set_tier" in first.stdout, "set_tier" in second.stdout) == (False, True)
    (versions,) = foundry.agents.values()
    assert len(versions) == 2
    *_, added, bing = versions[1]["definition"]["tools"]
    assert (added["name"], added["parameters"], bing["type"]) == ("set_tier", schema, "bing_grounding")


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        ([], {}, "Set CONNECTIONS__SERVICE_CONNECTION__SETTINGS__CLIENTID"),
        ([], {"CLIENTID": "bot", "ANONYMOUS_ALLOWED": "true"}, "would switch the JWT check off"),
        (["--emulator", "--host", "0.0.0.0"], {}, "--host must be a loopback address"),
    ],
)
def test_the_bot_does_not_start_open_to_the_network(foundry, arguments, settings, complaint):
    settings = {f"CONNECTIONS__SERVICE_CONNECTION__SETTINGS__{name}": value for name, value in settings.items()}
    refusal = run(environment(foundry, **settings), "app", *arguments)
    assert refusal.returncode != 0
    assert complaint in refusal.stderr
    assert "Traceback" not in refusal.stderr
