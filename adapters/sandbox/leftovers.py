"""Reaping what the commands of a killed agentd left behind."""

from pathlib import Path


async def reap_leftovers(home: Path) -> int:
    """Returns how many processes it killed."""
    return 0
