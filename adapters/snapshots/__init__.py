"""Snapshots of workspaces."""
