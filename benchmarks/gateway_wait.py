"""How much a Target in front of examples/node_agent adds to a call. Run `npm ci` there first."""

import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from otel_bridge.config import load_config
from otel_bridge.server.bridge import Bridge
from otel_bridge.verification import Caller

EXAMPLE = Path(__file__).parents[1] / "examples" / "node_agent"
LISTENERS = ("receivers.otlp.protocols.grpc", "receivers.otlp.protocols.http", "exporters.evidence.api")
FREE_PORTS = {f"{listener}.endpoint": "127.0.0.1:0" for listener in LISTENERS}
TEXT = "Where is order 7?"


def milliseconds(call, count, at_once):
    def timed(_):
        began = time.perf_counter()
        call()
        return (time.perf_counter() - began) * 1000

    with ThreadPoolExecutor(at_once) as threads:
        return list(threads.map(timed, range(count)))


def measure(label, variables, count, at_once):
    with tempfile.TemporaryDirectory() as folder:
        config = load_config(None, {"exporters.evidence.data_dir": folder} | FREE_PORTS)
        config = config.model_copy(update={"target": load_config(EXAMPLE / "target.yaml").target})
        with Bridge(config).running() as bridge:
            environment = os.environ | variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": bridge.addresses.otlp_http_url}
            with subprocess.Popen(["node", "agent.js"], cwd=EXAMPLE, env=environment, stdout=subprocess.PIPE) as agent:
                try:
                    client = httpx.Client(base_url=agent.stdout.readline().decode().strip(), trust_env=False)
                    caller = Caller(bridge.addresses.api_url, bridge.token, TEXT, 60)
                    client.post("/", json={"prompt": TEXT})
                    through = milliseconds(lambda: caller.send(caller.invocation()).expect(200), count, at_once)
                    alone = statistics.median(
                        milliseconds(lambda: client.post("/", json={"prompt": TEXT}), count, at_once)
                    )
                finally:
                    agent.kill()
    first, *rest = (took - alone for took in through)
    print(f"{label}: adds {first:.0f} ms first, then {statistics.median(rest):.0f} (median), {max(rest):.0f} at most")


if __name__ == "__main__":
    measure("prompt exporter, 40 runs in turn", {"OTEL_BSP_SCHEDULE_DELAY": "10"}, 40, 1)
    measure("default batching, 16 runs at once", {}, 16, 16)
