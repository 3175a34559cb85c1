"""Under CI, nothing that agentd prints can give the runner a command.

GitHub's own `::stop-commands::` is not used. The runner reads stdout and stderr in no fixed order, so it
would have to be written into both, and a killed agentd would leave the step's own commands off.
"""

import functools
import io
import os
import re
import sys
from collections.abc import Callable
from typing import Any, TextIO

# GitHub obeys a line that starts with `::` after any white space, and `##[` anywhere.
_COMMAND = re.compile(rb"((?<![^\r\n])[^\r\n!-~]*+:):|(##)\[")
_MAY_LEAD_TO_ONE = re.compile(rb"[^!-~]*+(:?)")
_ESCAPE = b"\x1b"  # GitLab's sections need it, and both logs would let it hide text


def in_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def in_ci() -> bool:
    return in_github_actions() or os.environ.get("GITLAB_CI") == "true"


def guard_streams() -> None:
    """Below `sys.stdout` and `sys.stderr`, so that it holds for every command and every library."""
    if sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.__stdout__, _stdout_reaches_log)
    if sys.__stderr__ is not None and sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.__stderr__, lambda: True)


class Defuser:
    """Spells one character of each command as a JSON escape, so that JSON keeps its meaning."""

    def __init__(self, *, keep_escapes: bool = False) -> None:
        self._keep_escapes = keep_escapes
        self._before = b""  # as much of the line so far as a command in two writes could build on

    def defuse(self, data: bytes) -> bytes:
        before = self._before
        text = before + (data if self._keep_escapes else data.replace(_ESCAPE, rb"\u001b"))
        text = _COMMAND.sub(lambda found: b"%s\\u%04x" % (found[1] or found[2], found[0][-1]), text)
        line = text[max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 :]
        opening = _MAY_LEAD_TO_ONE.fullmatch(line)
        self._before = opening[1] if opening else b"x" + line[-2:]
        return text[len(before) :]


class _Guard(io.BufferedWriter):
    def __init__(self, descriptor: int, reaches_log: Callable[[], bool]) -> None:
        super().__init__(io.FileIO(descriptor, "w", closefd=False))
        self._reaches_log = reaches_log
        self._defuser = Defuser(keep_escapes=self.isatty())  # there they are agentd's own drawing

    def write(self, data: Any, /) -> int:
        given = bytes(data)
        safe = self._defuser.defuse(given)
        super().write(safe if safe != given and self._reaches_log() else given)
        return len(given)


def _guarded(stream: TextIO, reaches_log: Callable[[], bool]) -> TextIO:
    guard = _Guard(stream.fileno(), reaches_log)
    return io.TextIOWrapper(guard, stream.encoding, stream.errors, line_buffering=True)


@functools.cache
def _stdout_reaches_log() -> bool:
    from agentd.cli.pipelines import reaches_job_log

    return reaches_job_log()
