"""Helpers that more than one adapter family needs."""
