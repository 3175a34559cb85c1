"""Which processes agentd's own commands have started."""
