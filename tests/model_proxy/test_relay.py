"""What passes through the proxy, and what does not."""

import gzip
import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import brotli
import httpx
import pytest
import zstandard

from otel_bridge.config import ConfigError, load_config
from otel_bridge.errors import StoreUnavailableError
from tests.model_proxy.providers import (
    HEADERS,
    KEY,
    QUESTION,
    ask,
    completion,
    delta,
    gaps_of,
    provider,
    recorded,
    recording,
)
from tests.support.evidence import story
from tests.support.server import serve_process, wait_for

CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}


@pytest.fixture
def proxied(tmp_path):
    """Gives a client of a bridge in front of a provider that answers so. The provider's calls are `client.calls`."""
    with ExitStack() as stack:

        def start(answer=lambda call: call.reply(completion("yes")), **receiver):
            upstream = stack.enter_context(provider(answer))
            client = stack.enter_context(recording(tmp_path / "data", f"{upstream.url}/v1", **receiver))
            client.calls = upstream.calls
            return client

        yield start


def send_raw(client, method, target, body=b"", headers=()):
    """With no header but those given and Host, and with the target as it is."""
    with closing(http.client.HTTPConnection(urlsplit(client.model_url).netloc, timeout=30)) as connection:
        connection.putrequest(method, target, skip_host="Host" in dict(headers), skip_accept_encoding=True)
        for name, value in [*headers, *([("Content-Length", str(len(body)))] if body else [])]:
            connection.putheader(name, value)
        connection.endheaders(body)
        reply = connection.getresponse()
        return reply, reply.read()


def test_targets_headers_and_bodies_pass_unchanged(proxied):
    given = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("request-id", "r"), ("Date", "long ago")]
    client = proxied(lambda call: call.reply(b"\xff odd", 418, given))
    sent = [("X-Twice", "1"), ("X-Twice", "2"), *HEADERS.items()]
    for _ in range(2):
        reply, body = send_raw(client, "POST", "/llm/v1/a%2Fb:c?x=%20+y&x=2", b"\x00 raw", sent)
        assert (reply.status, body, reply.getheaders()) == (418, b"\xff odd", [("Content-Length", "5"), *given])
    call = client.calls[1]
    assert (call.path, call.body) == ("/v1/a%2Fb:c?x=%20+y&x=2", b"\x00 raw")
    assert call.headers.items() == [("Host", f"127.0.0.1:{call.server.server_port}"), *sent, ("Content-Length", "5")]


@pytest.mark.parametrize("coding", CODINGS)
def test_compressed_bodies_stay_compressed_and_are_read(proxied, coding):
    request, answer = CODINGS[coding](json.dumps(QUESTION).encode()), CODINGS[coding](completion("yes"))
    encoding = [("Content-Encoding", coding)]
    client = proxied(lambda call: call.reply(answer, headers=encoding))
    _, body = send_raw(client, "POST", "/llm/v1/chat/completions", request, [*encoding, *HEADERS.items()])
    assert (client.calls[0].body, body) == (request, answer)
    assert story(recorded(client)[0]) == ["user: tea?", "assistant: yes"]


def test_a_piece_reaches_the_agent_at_once_and_its_hanging_up_reaches_the_provider(proxied):
    has_hung_up = threading.Event()

    def answer(call):
        call.begin()
        call.chunk(delta("half"))
        call.rfile.read(1)
        has_hung_up.set()

    client = proxied(answer)
    with client.http.stream("POST", f"{client.model_url}/chat/completions", json=QUESTION, headers=HEADERS) as reply:
        assert next(reply.iter_raw()) == delta("half")
    assert has_hung_up.wait(30)
    document, report = recorded(client)
    assert story(document) == ["user: tea?", "assistant: half"]
    assert "cut short" in gaps_of(report)


def test_a_reply_that_breaks_off_breaks_off_for_the_agent_too_and_what_came_is_kept(proxied):
    pieces = [delta(f"{number} ") for number in range(3000)]
    client = proxied(lambda call: (call.begin(), call.chunk(b"".join(pieces))))
    with pytest.raises(http.client.IncompleteRead) as broken:
        send_raw(client, "POST", "/llm/v1/chat/completions", json.dumps(QUESTION).encode(), HEADERS.items())
    assert broken.value.partial == b"".join(pieces)
    document, report = recorded(client)
    assert story(document)[1].endswith("2998 2999 ") and "cut short" in gaps_of(report)


def test_a_client_that_hangs_up_after_the_last_event_leaves_no_gap(proxied):
    client = proxied(lambda call: (call.begin(), call.chunk(delta("yes", "stop")), call.rfile.read(1)))
    with client.http.stream("POST", f"{client.model_url}/chat/completions", json=QUESTION, headers=HEADERS) as reply:
        next(reply.iter_raw())
    assert gaps_of(recorded(client)[1]) == ""


def test_many_streams_are_open_at_once_and_each_goes_to_its_own_run(proxied):
    all_open = threading.Barrier(12, timeout=30)

    def answer(call):
        call.begin()
        all_open.wait()
        call.chunk(delta(call.headers["X-AIBeat-Run-ID"], "stop"))
        call.chunk(b"")

    client, runs = proxied(answer), [f"run-{number}" for number in range(all_open.parties)]
    with ThreadPoolExecutor(len(runs)) as threads:
        list(threads.map(lambda run: ask(client, headers={"X-AIBeat-Run-ID": run}), runs))
    assert [story(recorded(client, run)[0])[1] for run in runs] == [f"assistant: {run}" for run in runs]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_dropped_connection_is_not_tried_again(proxied, method):
    client = proxied(lambda call: None)
    assert client.http.request(method, f"{client.model_url}/chat/completions").status_code == 502
    assert len(client.calls) == 1


def test_a_redirect_is_passed_back_and_is_a_gap(proxied):
    client = proxied(lambda call: call.reply(b"", 307, [("Location", "/v1/elsewhere")]))
    assert (ask(client).headers["location"], len(client.calls)) == ("/v1/elsewhere", 1)
    assert "redirect" in gaps_of(recorded(client)[1])


def test_a_provider_that_is_down_is_named_and_the_request_is_kept(tmp_path):
    with recording(tmp_path, "http://127.0.0.1:9/v1") as client:
        reply = ask(client)
        assert reply.status_code == 502 and "127.0.0.1:9" in reply.json()["error"]["message"]
        document, _ = recorded(client)
    assert story(document)[0] == "user: tea?" and "gave no reply" in json.dumps(document)


def test_a_websocket_is_told_to_fall_back(proxied):
    client = proxied()
    upgrade = [("Connection", "Upgrade"), ("Upgrade", "websocket"), ("Sec-WebSocket-Version", "13")]
    assert (send_raw(client, "GET", "/llm/v1/responses", headers=upgrade)[0].status, client.calls) == (426, [])


def test_nothing_is_passed_on_but_to_the_upstreams_own_paths(proxied):
    client = proxied()
    with provider(lambda call: call.reply(b"")) as other:
        address = other.url.removeprefix("http://")
        targets = ["/other/v1", "/llm/admin", "/llm/v10", "/llm/v1/../admin", "/llm/v1/%2e%2e/admin"]
        targets += [f"{other.url}/", f"//{address}/llm/v1", f"/llm@{address}/v1"]
        assert {send_raw(client, "GET", target)[0].status for target in targets} == {404}
        assert send_raw(client, "GET", "/llm/v1/models", headers=[("Host", "page.invalid")])[0].status == 403
        assert other.calls == client.calls == []


def test_a_token_is_needed_off_loopback_and_stays_with_the_proxy(proxied):
    with pytest.raises(ConfigError, match="token must be set"):
        load_config(None, {"receivers.model": {"endpoint": "0.0.0.0:0", "upstreams": {"llm": "http://127.0.0.1:9"}}})
    client = proxied(token=KEY[::-1])
    assert (ask(client).status_code, client.calls) == (401, [])
    assert ask(client, headers={"X-OTel-Bridge-Token": KEY[::-1]}).status_code == 200
    assert KEY[::-1] not in str(client.calls[0].headers)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_only_a_trusted_certificate_gets_a_call_and_the_proxy_can_have_its_own(tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*making.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with provider(lambda call: call.reply(completion("yes")), tls) as upstream:
        with recording(tmp_path / "data", upstream.url) as client:
            assert "CERTIFICATE_VERIFY_FAILED" in ask(client).text and upstream.calls == []
        receiver = {"endpoint": "127.0.0.1:0", "upstreams": {"llm": upstream.url}}
        receiver["tls"] = {"cert_file": str(certificate), "key_file": str(key)}
        (config := tmp_path / "bridge.yaml").write_text(json.dumps({"receivers": {"model": receiver}}))
        trusting = os.environ | {"SSL_CERT_FILE": str(certificate)}
        with serve_process(tmp_path / "data", "--config", config, env=trusting) as server:
            url = re.search(r"Model +(https:\S+)", server.log.read_text())[1]
            trust = ssl.create_default_context(cafile=certificate)
            assert httpx.post(f"{url}/chat/completions", json=QUESTION, verify=trust).status_code == 200


@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1"])
def test_the_users_proxy_settings_are_followed(proxied, monkeypatch, no_proxy):
    with provider(lambda call: call.reply(completion("yes"))) as company:
        monkeypatch.setenv("HTTP_PROXY", company.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        client = proxied()
        assert ask(client).status_code == 200
        assert (len(company.calls), len(client.calls)) == ((0, 1) if no_proxy else (1, 0))


def test_calls_go_on_while_the_store_is_down_and_are_stored_once_it_is_back(proxied, monkeypatch):
    client, refused = proxied(), []

    def refuse(*arguments):
        refused.append(arguments)
        raise StoreUnavailableError("down")

    with monkeypatch.context() as patch:
        patch.setattr(client.bridge.store, "write", refuse)
        assert ask(client).status_code == 200
        wait_for(lambda: refused)
        assert ask(client).status_code == 200
    assert recorded(client, calls=2)[1]["inference_spans"] == 2


def test_a_malformed_request_puts_no_key_in_the_log(proxied, caplog):
    address = urlsplit(proxied().model_url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(f"POST / HTTP/1.1\r\nAuthorization Bearer {KEY}\r\n\r\n".encode())
        assert b" 400 " in connection.recv(100)
    assert KEY not in caplog.text


def test_a_request_is_passed_on_as_it_comes_and_is_kept_though_the_provider_refuses_it_early(tmp_path):
    body = json.dumps(QUESTION).encode()
    with (
        socket.create_server(("127.0.0.1", 0)) as upstream,
        recording(tmp_path, f"http://127.0.0.1:{upstream.getsockname()[1]}") as client,
    ):
        agent = http.client.HTTPConnection(urlsplit(client.model_url).netloc, timeout=30)
        agent.request("POST", "/llm/chat/completions", body[:20], HEADERS | {"Content-Length": str(len(body))})
        with closing(agent), upstream.accept()[0] as call:
            received = b""
            while not received.endswith(body[:20]):
                received += call.recv(4096)
            call.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
            assert agent.getresponse().status == 413
            agent.send(body[20:])
            assert story(recorded(client)[0])[0] == "user: tea?"
