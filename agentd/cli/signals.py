"""Turning a signal to `agentd run` into a cancel, so that the turn ends with its closing frame."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 15  # seconds for the cancel to be confirmed


class Interrupted(BaseException):
    """Waiting was given up: before there was a turn, or because its cancel went unanswered."""


class Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self._on_signal: Callable[[], None] | None = None
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)
        signal.signal(signal.SIGALRM, lambda *_: _interrupt())
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, self._handle)

    @contextmanager
    def calling(self, on_signal: Callable[[], None]) -> Iterator[None]:
        """Outside such a block a signal is only noted, and the next block acts on it at once."""
        self._on_signal = on_signal
        try:
            if self.received:
                on_signal()
            yield
        finally:
            self._on_signal = None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        with self.calling(_interrupt):
            yield

    def settled(self) -> None:
        signal.alarm(0)

    def _handle(self, number: int, _: object) -> None:
        if self.received is None:
            self.received = number
            signal.alarm(PATIENCE)
            if self._on_signal:
                self._on_signal()


def _interrupt() -> None:
    raise Interrupted
