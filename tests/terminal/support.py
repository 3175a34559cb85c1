"""A terminal emulator around a real command, and around a view with no process."""

import fcntl
import io
import os
import pty
import re
import select
import signal
import struct
import termios
import time
from datetime import UTC, datetime

import pyte

from agentd.terminal.screen import Screen
from tests.support.waiting import PATIENCE, until

ESCAPE, ENTER, CTRL_D, UP = "\x1b", "\r", "\x04", "\x1b[A"
HOSTILE = (
    "a\x1b[2Jb\x1b]0;title\x07c\x1b]52;c;eA==\x1b\\d\x9b31me\x9d0;t\x9cf\rg\x08h\x01i\x02"
    "\u202ej\u2066k\u200bl\u200dm\ufeffn\U000e0041o\u3164p"
)
# Colours, cursor movement, erasing, and the modes that the client sets.
_OURS = re.compile(r"\x1b\[(?:[0-9;]*m|\d*[ABCD]|[JK]|\?(?:1|7|12|25|2004|2026)[hl])")
_FORBIDDEN = re.compile(
    "[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u2069\u3164\ufeff\U000e0041]"
)


def smuggled(written):
    return _FORBIDDEN.findall(_OURS.sub("", written))


class Emulator:
    def __init__(self, columns=80, rows=24):
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream, self.written = pyte.ByteStream(self.screen), b""

    def feed(self, data):
        self.written += data
        self._stream.feed(data)

    @property
    def visible(self):
        return "\n".join(row.rstrip() for row in self.screen.display).rstrip()

    @property
    def text(self):
        """With the scrollback."""
        gone = ("".join(row[x].data for x in sorted(row)).rstrip() for row in self.screen.history.top)
        return "\n".join((*gone, self.visible))

    def colour_of(self, text):
        y, row = next((y, row) for y, row in enumerate(self.screen.display) if text in row)
        return self.screen.buffer[y][row.index(text)].fg


class Drawn(Emulator):
    """A view, drawn after every item."""

    def __init__(self, view, columns=80, rows=24):
        super().__init__(columns, rows)
        self.view, self._file = view, io.StringIO()
        self._screen = Screen(self._file)

    def event(self, kind, **data):
        self.hear({"type": kind, "at": datetime.now(UTC).isoformat(), "data": {"turn_id": "t", **data}})

    def reply(self, text, *calls):
        parts = [{"type": "text", "text": text}, *({"type": "tool_call", **call} for call in calls)]
        self.event("model.replied", message={"parts": parts})

    def stream(self, text, size, kind="text", **more):
        for start in range(0, len(text), size):
            self.hear({"type": "delta", "kind": kind, "text": text[start : start + size], **more})

    def hear(self, item):
        self.view.hear(item)
        self.draw()

    def draw(self):
        live = self.view.live(self.screen.columns, self.screen.lines // 2 - 1)
        self._screen.draw(self.view.ink.rows(self.view.page.take(), self.screen.columns), live)
        self.feed(self._file.getvalue().replace("\n", "\r\n").encode())
        self._file.seek(0)
        self._file.truncate()


class Terminal(Emulator):
    def __init__(self, site, *arguments, env=None, **options):
        super().__init__()
        self._ours, self._theirs = pty.openpty()
        self._set_size()
        self._modes = termios.tcgetattr(self._theirs)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs) | options
        env = {"TERM": "xterm-256color", "LANG": "C.UTF-8", **(env or {})}
        self.process = site.spawn(*arguments, env=env, **streams)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def resize(self, columns):
        self.screen.resize(self.screen.lines, columns)
        self._set_size()
        self.process.send_signal(signal.SIGWINCH)

    def until(self, condition):
        """For a condition on the screen."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text
            self._read(1)

    def shows(self, text, times=1):
        self.until(lambda: self.text.count(text) >= times)

    def asks(self, prompt):
        self.until(lambda: self.screen.display[self.screen.cursor.y].startswith(prompt))

    def ends(self):
        """The exit code. The terminal must be as it was found."""
        until(lambda: self._read(0) or self.process.poll() is not None)
        self._read(0)
        assert termios.tcgetattr(self._theirs) == self._modes
        assert not self.screen.cursor.hidden
        assert "Traceback" not in self.text, self.text
        assert smuggled(self.written.decode()) == []
        os.close(self._ours)
        os.close(self._theirs)
        return self.process.returncode

    def _read(self, timeout):
        while select.select([self._ours], [], [], timeout)[0]:
            self.feed(os.read(self._ours, 1 << 16))
            timeout = 0

    def _set_size(self):
        size = struct.pack("4H", self.screen.lines, self.screen.columns, 0, 0)
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, size)
