"""Tells systemd how the daemon is doing (the sd_notify protocol)."""

import os
import socket
import time
from contextlib import suppress

import anyio

_LONGEST_STATUS = 500  # characters; systemd drops a message of more than 4,096 bytes
_TIME_TO_EXIT = 15  # seconds after the grace, to end commands and close the journal
_FEEDS_PER_PERIOD = 4
_RETRY_SECONDS = 0.1


class Notifier:
    """Never blocks or raises, and does nothing without NOTIFY_SOCKET."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self.enabled = address.startswith(("/", "@"))
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self._watchdog_seconds = _watchdog_seconds() if self.enabled else 0.0
        self._unsent: dict[str, str] = {}

    def ready(self) -> None:
        self._unsent.pop("RELOADING", None)
        self._send(READY="1")

    def reloading(self) -> None:
        """Follow it with `ready()`, whether or not the reload worked."""
        self._unsent.pop("READY", None)
        self._send(RELOADING="1", MONOTONIC_USEC=str(time.monotonic_ns() // 1000))

    def stopping(self, seconds: float) -> None:
        """Asks systemd to wait out a grace of `seconds`, whatever the unit's own timeout."""
        microseconds = int(min(seconds + _TIME_TO_EXIT, 1e9) * 1e6)
        self._send(STOPPING="1", EXTEND_TIMEOUT_USEC=str(microseconds))

    def status(self, text: str) -> None:
        # A newline would start another field.
        self._send(STATUS="".join(each if each.isprintable() else " " for each in text[:_LONGEST_STATUS]))

    async def feed_watchdog(self) -> None:
        """Runs until cancelled. It is on the event loop so that a stuck loop gets the daemon restarted."""
        while self._watchdog_seconds:
            self._send(WATCHDOG="1")
            pause = self._watchdog_seconds / _FEEDS_PER_PERIOD
            await anyio.sleep(min(pause, _RETRY_SECONDS) if self._unsent else pause)

    def _send(self, **fields: str) -> None:
        """What systemd is too busy to take now goes with the next message."""
        if not self.enabled:
            return
        self._unsent |= fields
        message = "\n".join(f"{name}={value}" for name, value in self._unsent.items()).encode()
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL, self._address)
            self._unsent.clear()


def _watchdog_seconds() -> float:
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return 0.0
    try:
        return max(int(os.environ.get("WATCHDOG_USEC", "0")), 0) / 1e6
    except (ValueError, OverflowError):
        return 0.0
