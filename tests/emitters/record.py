"""Records what a real emitter sends while it plays a scenario against the scripted model.

python -m tests.emitters.record PYTHON EMITTER SCENARIO FOLDER [NAME=VALUE ...]
"""

import gzip
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support.scripted_model import scripted_model

ROOT = Path(__file__).parents[2]
# Libraries' own telemetry and downloads.
QUIET = {
    "AGNO_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGTRACE_ERROR_REPORTING": "False",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PYTHONWARNINGS": "ignore::DeprecationWarning",
    "TRACELOOP_METRICS_ENABLED": "false",
    "TRACELOOP_TELEMETRY": "false",
}


def play(python, emitter, scenario, endpoint, settings):
    """Runs the emitter in a process of its own, since most read their switches once."""
    with scripted_model() as model:
        environment = {
            **{name: os.environ[name] for name in ("PATH", "HOME", "SYSTEMROOT") if name in os.environ},
            **QUIET,
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), model.base_url),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "LANGSMITH_ENDPOINT", "TRACELOOP_BASE_URL"), model.origin),
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "LANGSMITH_API_KEY"), "unused"),
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
            **{f"OTEL_EXPORTER_OTLP_{signal}PROTOCOL": "http/protobuf" for signal in ("", "TRACES_", "METRICS_")},
            **settings,
        }
        command = [python, "-m", "tests.emitters.play", emitter, scenario]
        subprocess.run(command, cwd=ROOT, env=environment, check=True, timeout=150, stdin=subprocess.DEVNULL)


def record(python, emitter, scenario, folder, settings):
    """Saves each export in `folder`, and gives their paths."""
    paths = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if (signal := self.path.rpartition("/")[2]) != "metrics":
                paths.append(folder / f"{len(paths) + 1:03}-{signal}.pb")
                paths[-1].write_bytes(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    folder.mkdir(parents=True, exist_ok=True)
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            play(python, emitter, scenario, f"http://127.0.0.1:{server.server_port}", settings)
        finally:
            server.shutdown()
    return paths


if __name__ == "__main__":
    record(*sys.argv[1:4], Path(sys.argv[4]), dict(setting.split("=", 1) for setting in sys.argv[5:]))
