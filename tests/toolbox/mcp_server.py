"""A real MCP server for the tests, two tools a page.

Usage: mcp_server.py FOLDER [--port PORT] [--legacy]. It notes each call in FOLDER/calls, and offers
the tools in FOLDER/extra.json beside its own.
"""

import argparse
import json
import os
import socket
from pathlib import Path

import anyio
import uvicorn
from mcp import MCPError, stdio_server, types
from mcp.server import Server

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--port", type=int)
parser.add_argument("--legacy", action="store_true", help="speak only the protocol with a handshake and sessions")
parser.add_argument("--token")
options = parser.parse_args()

ECHO_SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "What to say."}, "times": {"$ref": "#/$defs/count"}},
    "required": ["text"],
    "additionalProperties": False,
    "$defs": {"count": {"type": "integer", "minimum": 1}},
}


def tools():
    extra = options.folder / "extra.json"
    return [
        types.Tool(name="echo", description="Say it back.", input_schema=ECHO_SCHEMA),
        *(types.Tool(name=name, input_schema={"type": "object"}) for name in ("pid", "fail", "hang", "die", "reply")),
        *map(types.Tool.model_validate, json.loads(extra.read_text()) if extra.exists() else []),
    ]


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    more = start + 2 < len(tools()) or (options.folder / "endless").exists()
    return types.ListToolsResult(tools=tools()[start : start + 2], next_cursor=str(start + 2) if more else None)


async def call_tool(context, params):
    with (options.folder / "calls").open("a") as calls:
        print(params.name, file=calls)
    arguments = params.arguments or {}
    match params.name:
        case "echo":
            text = arguments["text"] * arguments.get("times", 1)
        case "pid":
            text = str(os.getpid())
        case "fail" if arguments.get("protocol"):
            raise MCPError(types.INVALID_PARAMS, "no such order")
        case "fail":
            return types.CallToolResult(content=[types.TextContent(text="the disk is full")], is_error=True)
        case "hang":
            await anyio.sleep_forever()
        case "die":
            os._exit(1)
        case "reply":
            return types.CallToolResult.model_validate(arguments)
        case name:
            text = f"{options.folder.name} ran {name}"
    return types.CallToolResult(content=[types.TextContent(text=text)])


server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


def serve_http():
    mcp_app = server.streamable_http_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        status = None
        if scope["type"] == "http" and options.token and headers.get(b"authorization") != options.token.encode():
            status = 401
        elif options.legacy and headers.get(b"mcp-method") == b"server/discover":
            status = 400
        elif headers.get(b"mcp-method") == b"tools/call" and (options.folder / "gateway-timeout").exists():
            status = 504
        if status is None:
            return await mcp_app(scope, receive, send)
        await send({"type": "http.response.start", "status": status})
        await send({"type": "http.response.body"})

    listener = socket.create_server(("127.0.0.1", options.port))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if options.port is None:
    anyio.run(serve_stdio)
else:
    serve_http()
