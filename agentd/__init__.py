"""agentd runs AI agents unattended. Public modules: `client`, `api` and `testing`."""

__version__ = "0.1.0"
