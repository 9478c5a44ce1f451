"""An MCP server on standard streams, whose tools are those of the scenario in the given file."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.support.scripted_model import ScriptedTools

scenario = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
tools = ScriptedTools(scenario)


def answer(method, params):
    if method == "initialize":
        server = {"name": "scenario", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": server}
    if method == "tools/list":
        return {"tools": [{**tool, "inputSchema": tool["parameters"]} for tool in scenario["tools"]]}
    if method != "tools/call":
        return {}
    try:
        return {"content": [{"type": "text", "text": tools.run(params["name"])}]}
    except RuntimeError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
