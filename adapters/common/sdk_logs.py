"""Keeps the SDKs from logging about agentd's requests, and leaves an embedding program's own alone.

They quote URLs, headers and answers, which may hold keys. A level is no guard: an embedding program sets
its own, and so does ANTHROPIC_LOG. agentd reports failures itself, without the secrets.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_hushed = ContextVar("is_hushed", default=False)


def allow_hushing(*packages: str) -> None:
    """Call it once they are imported: a filter applies to one logger, and not to those below it."""
    below = tuple(f"{package}." for package in packages)
    for name in (*packages, *(name for name in [*logging.root.manager.loggerDict] if name.startswith(below))):
        logging.getLogger(name).addFilter(_is_heard)


@contextmanager
def hushed() -> Iterator[None]:
    """For this task or thread, and the tasks that it starts meanwhile."""
    token = _is_hushed.set(True)
    try:
        yield
    finally:
        _is_hushed.reset(token)


def _is_heard(record: logging.LogRecord) -> bool:
    return not _is_hushed.get()
