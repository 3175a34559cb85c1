"""Waiting for what another process does."""

import time
from collections.abc import Callable


def holds_within(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.004)
    return True


def until(condition: Callable[[], object]) -> None:
    if not holds_within(condition, 120):
        raise TimeoutError("the condition never held")
