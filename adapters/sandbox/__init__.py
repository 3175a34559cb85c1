"""Sandboxes: how a command becomes a process, and what that process can reach."""
