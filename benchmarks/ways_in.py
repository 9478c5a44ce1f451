"""Times each way in on the `typical` workload, then the read routes.

python -m benchmarks.ways_in
"""

import argparse
import gzip
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from benchmarks import workload
from benchmarks.served import serving
from otel_bridge.otlp.protos import GRPC_SERVICES
from tests.support.server import COMMAND
from tests.support.telemetry import as_json, key_values

CONTENT = ("gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages")


def chats(request):
    """Each model span, once its content has been taken off it, with that content."""
    for span in request.resource_spans[0].scope_spans[0].spans:
        if span.name.startswith("chat"):
            content = {pair.key: json.loads(pair.value.string_value) for pair in span.attributes if pair.key in CONTENT}
            rest = [pair for pair in span.attributes if pair.key not in CONTENT]
            span.ClearField("attributes")
            span.attributes.extend(rest)
            yield span, content


def as_logs(request):
    logs = ExportLogsServiceRequest()
    records = logs.resource_logs.add().scope_logs.add().log_records
    for span, content in chats(request):
        name, ids = "gen_ai.client.inference.operation.details", {"trace_id": span.trace_id, "span_id": span.span_id}
        records.add(event_name=name, time_unix_nano=span.end_time_unix_nano, attributes=key_values(content), **ids)
    return [("traces", request.SerializeToString())] + [("logs", logs.SerializeToString())] * bool(records)


def as_flattened(request):
    """In OpenInference's keys."""
    for span, content in chats(request):
        system, history, reply = (content[key] for key in CONTENT)
        flat = {"openinference.span.kind": "LLM"}
        for side, messages in (("input", [{"role": "system", "parts": system}, *history]), ("output", reply)):
            for number, message in enumerate(messages):
                at = f"llm.{side}_messages.{number}.message."
                flat[at + "role"] = message["role"]
                for part in message["parts"]:
                    if part["type"] == "tool_call":
                        call = {
                            "id": part["id"],
                            "function.name": part["name"],
                            "function.arguments": json.dumps(part["arguments"]),
                        }
                        flat |= {f"{at}tool_calls.0.tool_call.{key}": value for key, value in call.items()}
                    else:
                        flat |= {
                            at + "content": part.get("content") or part["response"],
                            at + "tool_call_id": part.get("id"),
                        }
        span.attributes.extend(key_values(flat))
    return [("traces", request.SerializeToString())]


def as_protobuf(request):
    return [("traces", request.SerializeToString())]


def over_http(headers=None, pack=bytes):
    def send(bridge, exports):
        packed = [(signal, pack(body)) for signal, body in exports]
        return bridge.cost(lambda: [expect(bridge.post(body, signal, headers) == 200) for signal, body in packed])

    return send


def over_grpc(bridge, exports):
    with grpc.insecure_channel(bridge.client.otlp_grpc_url.removeprefix("http://")) as channel:
        export = channel.unary_unary(f"/{GRPC_SERVICES['traces']}/Export")
        return bridge.cost(lambda: [export(body) for _, body in exports])


def expect(holds):
    assert holds


WAYS = {
    "HTTP protobuf": (as_protobuf, over_http()),
    "HTTP protobuf, gzip": (as_protobuf, over_http({"Content-Encoding": "gzip"}, gzip.compress)),
    "gRPC": (as_protobuf, over_grpc),
    "HTTP JSON": (
        lambda request: [("traces", as_json(*as_protobuf(request)[0]))],
        over_http({"Content-Type": "application/json"}),
    ),
    "content in logs": (as_logs, over_http()),
    "flattened dialect": (as_flattened, over_http()),
}


def exports_of(render, runs, seed, batch_size):
    return [
        export
        for request in workload.batches("typical", runs, seed, batch_size=batch_size)
        for export in render(request)
    ]


def measure(render, send, runs, seed, batch_size):
    exports = exports_of(render, runs, seed, batch_size)
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as bridge:
        send(bridge, exports_of(render, 60, seed + 1, 128))
        cpu, wall = send(bridge, exports)
        for run in workload.expected("typical", runs, seed)[::10]:
            kinds = [event["type"] for event in bridge.evidence(run.run_id)["events"]]
            expect(kinds.count("tool.result") == run.tool_calls and kinds.count("message") == run.tool_calls + 3)
    return cpu, wall, sum(len(body) for _, body in exports)


def convert(runs, seed, batch_size):
    """The whole command: starting Python, assembling and printing too."""
    bodies = [body for _, body in exports_of(as_protobuf, runs, seed, batch_size)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    framed = b"".join(len(body).to_bytes(4, "big") + body for body in bodies)
    expect(
        subprocess.run([*COMMAND, "convert"], input=framed, capture_output=True, check=True).stdout.count(b"\n") == runs
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, 0, len(framed)


def reads(runs, seed):
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as bridge:
        over_http()(bridge, exports_of(as_protobuf, runs, seed, 512))
        ids = [run.run_id for run in workload.expected("typical", runs, seed)]
        for route in ("/v1/evidence/{}", "/v1/runs/{}/report", "/v1/runs/{}/events", "/v1/runs?limit=50"):
            began = time.perf_counter()
            expect(all([bridge.get(route.format(run_id)) for run_id in ids]))  # noqa: C419
            print(f"{route:<24} {(time.perf_counter() - began) / runs * 1000:6.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ways", "reads"])
    parser.add_argument("--runs", type=int, default=800)
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    runs, seed = options.runs, options.seed
    for batch_size, count in ((512, runs), (1, runs // 8)) if "ways" in options.parts else ():
        print(f"\n{batch_size} span(s) a request: spans/CPU-s, MB/CPU-s, CPU a byte against HTTP protobuf")
        results = {name: measure(*way, count, seed, batch_size) for name, way in WAYS.items()}
        results["convert"] = convert(count, seed, batch_size)
        base_cpu, _, base_size = results["HTTP protobuf"]
        for name, (cpu, _, size) in results.items():
            ratio = cpu / size / (base_cpu / base_size)
            print(f"{name:<24} {count * 20 / cpu:8,.0f} {size / cpu / 1e6:6.1f} {ratio:5.2f}")
    if "reads" in options.parts:
        reads(runs // 2, seed)


if __name__ == "__main__":
    main()
