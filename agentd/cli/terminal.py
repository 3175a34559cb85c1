"""Writing to stdout and stderr. A model's text stays text, and a closed pipe does not end a turn."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TextIO

from agentd.cli import job_log

# Control characters, and those that reorder what is shown.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_lost: list[OSError] = []
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")
    if job_log.in_ci():
        job_log.guard_streams()


def answer(text: str) -> None:
    """Exact for a program, and harmless for a terminal."""
    _write(sys.stdout, harmless(text) if sys.stdout and sys.stdout.isatty() else text)


def show(text: str) -> None:
    _write(sys.stdout, harmless(text))


def show_json(value: object, indent: int | None = None) -> None:
    _write(sys.stdout, json.dumps(value, indent=indent))


def progress(text: str) -> None:
    if listener := _listener.get():
        listener(text)
    else:
        _write(sys.stderr, harmless(text))


@contextmanager
def progress_told_to(listener: Callable[[str], None]) -> Iterator[None]:
    """For a caller that is drawing on the terminal."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def prompt(text: str) -> None:
    _write(sys.stderr, text, end="")


def confirm(output: str, value: object, text: str) -> int:
    if output == "json":
        show_json(value)
    else:
        show(text)
    return 0


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def exact(line: str) -> str:
    """For what a person approves: all that would not be seen is spelt out."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() or c == "\t" else c.encode("unicode_escape").decode() for c in line)


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 120) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 3] + "..."


def output_arrived() -> bool:
    """False, with a message, if stdout failed for any reason but its reader having had enough."""
    for error in _lost:
        progress(f"agentd: cannot write the output: {error.strerror}")
    return not _lost


def write_bytes(data: bytes) -> None:
    if sys.stdout is not None:
        with _writing(sys.stdout):
            sys.stdout.buffer.write(data)


def _write(stream: TextIO | None, text: str, end: str = "\n") -> None:
    if stream is not None:
        with _writing(stream):
            stream.write(text if text.endswith(end) else text + end)


@contextmanager
def _writing(stream: TextIO) -> Iterator[None]:
    try:
        yield
        stream.flush()
    except OSError as error:
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            _lost.append(error)
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
