"""Changing every string in a value that was JSON."""

from collections.abc import Callable
from typing import Any


def reworded(value: Any, change: Callable[[str], str]) -> Any:
    """Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: reworded(inner, change) for key, inner in value.items()}
    return [reworded(inner, change) for inner in value] if isinstance(value, list) else value
