"""Several accounts for each CLI, their quota, and what a CLI says of itself outside a turn."""
