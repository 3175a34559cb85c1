"""Killing the daemon under load, and auditing what is left."""
