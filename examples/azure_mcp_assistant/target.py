"""Serves the assistant as a Target. Each invocation is a conversation of its own."""

import argparse
import asyncio
from pathlib import Path
from typing import Any

from assistant import Credential, open_assistant, run, until_stopped
from azure.identity.aio import DefaultAzureCredential

from otel_bridge import InvocationContext, create_target_server, read_bearer_token
from otel_bridge.adapters.otel import OTelGenAISpanProcessor


async def serve(credential: Credential, options: argparse.Namespace) -> None:
    token = read_bearer_token(options.token_file)
    processor = OTelGenAISpanProcessor()
    loop = asyncio.get_running_loop()

    async with open_assistant(credential, processor) as agent:

        def invoke(context: InvocationContext) -> dict[str, Any]:
            binding = processor.bind(context.observe)
            try:
                # The connections live on the main loop. The binding goes there with this thread's context.
                reply = asyncio.run_coroutine_threadsafe(agent.run(context.text), loop).result()
            finally:
                processor.unbind(binding)
            usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
            return {"final_response": reply.text, "usage": usage}

        server = create_target_server(
            target_id="target-azure-mcp-assistant", auth=token, invoke=invoke, host=options.host, port=options.port
        )
        serving = loop.run_in_executor(None, server.serve_forever)
        print(f"The Target is at http://{options.host}:{server.server_address[1]}", flush=True)
        try:
            await until_stopped()
        finally:
            await asyncio.to_thread(server.shutdown)
            await serving
            server.server_close()


def main(credential: Credential) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--token-file", type=Path, required=True, help="holds the evaluator's bearer token")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8091)
    run(serve(credential, parser.parse_args()))


if __name__ == "__main__":
    main(DefaultAzureCredential)
