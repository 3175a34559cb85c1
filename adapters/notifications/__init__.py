"""Telling a webhook or a command that a turn has ended or parked, at least once."""
