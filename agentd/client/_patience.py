"""How long to go on trying, and how long to pause between tries."""

import math
import os
import time

DEFAULT = 60  # seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_LAST_CHANCE = 0.5  # for an answer to the try that is made as the patience ends
_LONGEST_TIMEOUT = 1e9  # sockets take no more


def checked(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise ValueError(f"reconnect must be a number of seconds, 0 or more, not {seconds!r}")
    return seconds


class Patience:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.refill()

    def refill(self) -> None:
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE

    @property
    def is_running(self) -> bool:
        return self._deadline is not None

    @property
    def timeout(self) -> float | None:
        """For an answer. A socket that systemd holds accepts, even if no daemon ever comes."""
        if self._deadline is None:
            return None
        return min(max(self._deadline - time.monotonic(), _LAST_CHANCE), _LONGEST_TIMEOUT)

    def next_pause(self) -> float | None:
        """None once the patience is spent."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self.seconds
        if now >= self._deadline:
            return None
        pause = self._pause * (1 - os.urandom(1)[0] / 512)  # so that clients do not all return at once
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        return min(pause, self._deadline - now)
