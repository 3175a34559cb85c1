"""Bundles in the format of Claude Code's plug-ins."""
