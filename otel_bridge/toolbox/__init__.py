"""Tools from MCP servers and local functions, behind one call that leaves a GenAI span. Needs the `mcp` extra."""

from otel_bridge.extras import require

require("mcp", "mcp")

from otel_bridge.toolbox.servers import HttpServer, StdioServer  # noqa: E402
from otel_bridge.toolbox.toolbox import Toolbox  # noqa: E402
from otel_bridge.toolbox.tools import ErrorType, Tool, ToolboxError, ToolResult  # noqa: E402

__all__ = ["ErrorType", "HttpServer", "StdioServer", "Tool", "ToolResult", "Toolbox", "ToolboxError"]
