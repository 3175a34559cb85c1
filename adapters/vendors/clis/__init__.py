"""One module for each CLI: how it is started, and what its output means."""
