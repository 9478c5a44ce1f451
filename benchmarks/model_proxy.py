"""What `run --record-model` adds to a streamed call, and its memory over a long run and with many streams at once.

    python benchmarks/model_proxy.py [--steps 600] [--streams 64] [--rounds 60] [--pause SECONDS]

An agent with 2 KB turns calls a stand-in provider on loopback, which streams 200 chunks a reply without pause. Each
request holds the whole history. Of the many streams, each starts a new conversation every ten rounds, so that the work
in hand stays the same. Memory is the bridge's resident size, at ten even points.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psutil

CHUNKS, TIMED_STEPS, ROUNDS = 200, 100, 10
PARTS = ("wait", "long", "streams")
WORDS = ["the", "order", "customer", "file", "request", "error", "value", "return", "account", "status", "refund"]
PIECES = [f"word {number} " for number in range(CHUNKS)]


class Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        chunks = [json.dumps({"choices": [{"index": 0, "delta": {"content": piece}}]}) for piece in PIECES]
        for part in [*(f"data: {chunk}\n\n".encode() for chunk in [*chunks, "[DONE]"]), b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    def log_message(self, *arguments):
        pass


class ProviderServer(ThreadingHTTPServer):
    request_queue_size = 1024


class Conversation:
    def __init__(self, url, seed):
        self._url, self._random, self._messages = urlsplit(url), random.Random(seed), []
        self._connection = http.client.HTTPConnection(self._url.netloc)

    def step(self):
        """Returns the seconds until the reply's first byte."""
        self._messages.append({"role": "user", "content": " ".join(self._random.choices(WORDS, k=300))})
        body, began = json.dumps({"model": "m", "stream": True, "messages": self._messages}), time.perf_counter()
        self._connection.request("POST", f"{self._url.path}/chat/completions", body)
        reply = self._connection.getresponse()
        first = reply.read(1)
        waited = time.perf_counter() - began
        assert (first + reply.read()).count(b"word ") == CHUNKS
        self._messages.append({"role": "assistant", "content": "".join(PIECES)})
        return waited


def first_byte_ms(url):
    conversation = Conversation(url, 0)
    return round(1000 * statistics.median(conversation.step() for _ in range(TIMED_STEPS)), 1)


def play(options):
    """The agent, which the bridge starts."""
    url, bridge, memory = os.environ["OPENAI_BASE_URL"], psutil.Process(os.getppid()), []
    if options.play == "wait":
        Conversation(url, 1).step()
        before = sum(bridge.cpu_times()[:2])
        waited = first_byte_ms(url)
        time.sleep(1)  # The recording lags behind the calls.
        cpu_ms = 1000 * (sum(bridge.cpu_times()[:2]) - before) / TIMED_STEPS
        return {"first_byte_ms": waited, "cpu_ms_a_call": round(cpu_ms, 1)}
    count, steps = (1, options.steps) if options.play == "long" else (options.streams, options.rounds)
    with ThreadPoolExecutor(count) as threads:
        for step in range(1, steps + 1):
            if step == 1 or (options.play == "streams" and step % ROUNDS == 1):
                conversations = [Conversation(url, step * count + seed) for seed in range(count)]
            list(threads.map(Conversation.step, conversations))
            time.sleep(options.pause)
            if step % (steps // ROUNDS) == 0:
                memory.append(bridge.memory_info().rss >> 20)
    return {"memory_mib": memory}


def through_the_bridge(upstream, part):
    variables = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), upstream)
    with tempfile.TemporaryDirectory() as folder:
        bridge = [sys.executable, "-m", "otel_bridge", "run", "--record-model", "--quiet", "--data-dir", folder]
        agent = [sys.executable, __file__, *sys.argv[1:], "--play", part]
        checked = [*bridge, "--require", "captured", "--", *agent]
        return json.loads(subprocess.check_output(checked, env=os.environ | variables))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--streams", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--pause", type=float, default=0, help="between steps, in the two trials of memory")
    parser.add_argument("--play", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.play:
        print(json.dumps(play(options)))
        return
    with ProviderServer(("127.0.0.1", 0), Provider) as server:
        multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
        upstream = f"http://127.0.0.1:{server.server_port}/v1"
        print("direct", {"first_byte_ms": first_byte_ms(upstream)})
        for part in [options.only] if options.only else PARTS:
            print(part, through_the_bridge(upstream, part), flush=True)


if __name__ == "__main__":
    main()
