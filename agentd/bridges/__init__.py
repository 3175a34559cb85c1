"""Other protocols, as clients of the socket's: ACP, MCP and AG-UI. Each is imported only when used."""
