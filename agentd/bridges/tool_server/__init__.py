"""`agentd mcp`: the agents as an MCP server."""
