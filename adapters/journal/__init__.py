"""The journal on SQLite, shared safely by every agentd process on the host."""
