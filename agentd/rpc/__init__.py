"""The unix socket: JSON-RPC 2.0, one object per line."""
