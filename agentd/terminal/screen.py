"""Live rows at the foot of a terminal, with the scrollback above left to the terminal."""

import os
import termios
from contextlib import suppress
from typing import Any, TextIO

from agentd.terminal.ink import BEGIN_FRAME, END_FRAME

_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"
_CLEAR_ROW, _CLEAR_BELOW = "\x1b[K", "\x1b[J"
_LOCAL_MODES = 3  # in termios' list


def size_of(stream: TextIO) -> os.terminal_size:
    with suppress(OSError):
        if all(size := os.get_terminal_size(stream.fileno())):
            return size
    return os.terminal_size((80, 24))


class Screen:
    """The cursor rests at the first live row, so it stays right however a resize folds the rows below."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._drawn: tuple[list[str], os.terminal_size] | None = None
        self._modes: list[Any] | None = None

    @property
    def size(self) -> os.terminal_size:
        return size_of(self._stream)

    @property
    def is_ours(self) -> bool:
        """False for a job in the background, whose terminal the shell is using."""
        try:
            return os.tcgetpgrp(self._stream.fileno()) == os.getpgrp()
        except OSError:  # it is not the controlling terminal
            return True

    def draw(self, finished: list[str], live: list[str]) -> None:
        """Each row is written over the old one, so that none is ever blank in between."""
        if not self.is_ours:
            self._write("".join(f"{row}\n" for row in finished))
        elif finished or self._drawn != (live, self.size):
            self._mute()
            # A row that a resize has folded would stay joined to the next, if it were only written over.
            wipe = _CLEAR_BELOW if self._drawn and self._drawn[1] != self.size else ""
            self._drawn = live, self.size
            above, below = ("".join(f"{row}{_CLEAR_ROW}\n" for row in rows) for rows in (finished, live))
            back = f"\x1b[{len(live)}A" if live else ""
            frame = f"\r{wipe}{above}{_NO_WRAP}{below}{_WRAP}{_CLEAR_BELOW}{back}"
            self._write(f"{BEGIN_FRAME}{_HIDE_CURSOR}{frame}{END_FRAME}")

    def release(self) -> None:
        """Leave the terminal as it was found, until the next draw."""
        if self._drawn:
            self._drawn = None
            self._write(f"\r{_CLEAR_BELOW}{_SHOW_CURSOR}")
        modes, self._modes = self._modes, None
        if modes and self.is_ours:
            with suppress(termios.error):
                termios.tcsetattr(self._stream.fileno(), termios.TCSANOW, modes)

    def _mute(self) -> None:
        """An echoed Enter would move the cursor. What is typed still waits for the shell."""
        with suppress(termios.error, OSError):
            if self._modes is None:
                self._modes = termios.tcgetattr(self._stream.fileno())
                muted = list(self._modes)
                muted[_LOCAL_MODES] &= ~termios.ECHO
                termios.tcsetattr(self._stream.fileno(), termios.TCSANOW, muted)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a terminal that has hung up does not end the turn
            self._stream.write(text)
            self._stream.flush()
