"""Value types and one small Protocol per port. Imports nothing else of agentd."""
