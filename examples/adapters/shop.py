"""What the example Targets share: a shop's one tool, its prompt, and a command line."""

import argparse
import contextlib
import os
from pathlib import Path

from otel_bridge import create_target_server, read_bearer_token

MODEL = os.environ.get("MODEL", "gpt-5-mini")
PROMPT = "You answer questions about a shop's orders. Look an order up before you answer."


def find_order(order: str) -> str:
    """Find an order by its number."""
    return {"A-17": "A-17: one kettle, shipped on Monday."}.get(order, "There is no such order.")


def serve(target_id, invoke):
    parser = argparse.ArgumentParser(description=f"Serves {target_id}.")
    parser.add_argument("--token-file", type=Path, required=True, help="holds the evaluator's bearer token")
    parser.add_argument("--port", type=int, default=8091)
    options = parser.parse_args()
    token = read_bearer_token(options.token_file)
    server = create_target_server(
        target_id=target_id, auth=token, invoke=invoke, port=options.port, max_concurrent_runs=8
    )
    print(f"The Target is at http://127.0.0.1:{server.server_address[1]}", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
    server.server_close()
