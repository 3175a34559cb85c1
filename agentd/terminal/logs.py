"""Without a daemon, the service logs in this process. Its lines go on the page, and not across it."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO, cast

import structlog

from agentd.terminal.text import output_lines


class _Lines(io.TextIOBase):
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show

    def write(self, text: str) -> int:
        self._show("\n".join(output_lines(text)))
        return len(text)


@contextmanager
def logs_shown_by(show: Callable[[str], None]) -> Iterator[None]:
    """`show` may be called from any thread."""
    lines, factory = cast(TextIO, _Lines(show)), structlog.get_config()["logger_factory"]
    handlers = [one for one in logging.root.handlers if isinstance(one, logging.StreamHandler)]
    streams = [handler.setStream(lines) for handler in handlers]
    structlog.configure(logger_factory=structlog.WriteLoggerFactory(lines))
    try:
        yield
    finally:
        structlog.configure(logger_factory=factory)
        for handler, stream in zip(handlers, streams, strict=True):
            handler.setStream(stream)
