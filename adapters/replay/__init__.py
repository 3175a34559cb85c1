"""Replaying a session."""
