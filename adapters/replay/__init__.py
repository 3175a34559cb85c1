"""Ports that keep a replay from what outlives it."""
