"""agentd's own runtime: an execution is a turn, in a session of its own."""
