"""Logs go to stderr: readable on a terminal and in journald, one JSON object per line anywhere else."""

import functools
import logging
import os
import sys
from typing import Any, TextIO, cast

import structlog
from structlog.typing import EventDict, Processor

from agentd.systemd import journal
from agentd.systemd.outlet import Outlet

_STDERR = 2


def configure_logs(level: str, *, beside_progress: bool = False) -> None:
    """An event with `turn_is_told` is left out `beside_progress`, where the turn's own warning shows."""

    def said_once(_: object, __: str, event: EventDict) -> EventDict:
        if event.pop("turn_is_told", False) and beside_progress:
            raise structlog.DropEvent
        return event

    stamps, renderers = _processors()
    renderers.append(_without_workflow_commands)
    structlog.configure(
        processors=[said_once, *stamps, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(_stderr()),
    )
    # Libraries stay at warning whatever the level: below it, the SDKs log request headers.
    handler = logging.StreamHandler(_stderr())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)


def default_to_standard_logging() -> None:
    """For a program that embeds agentd: unconfigured, structlog would print on its stdout."""
    if not structlog.is_configured():
        structlog.configure(
            processors=[structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()],
            logger_factory=structlog.stdlib.LoggerFactory(),
        )


def _without_workflow_commands(_: object, __: str, line: object) -> str:
    """A CI runner obeys this mark anywhere in a line, and a model chooses the names of its calls."""
    return str(line).replace("##[", r"##\u005b")


def _processors() -> tuple[list[Processor], list[Processor]]:
    """Those that stamp an event, and those that turn it into a line."""
    if journal.is_journal(_STDERR):
        return [structlog.processors.add_log_level], [structlog.processors.format_exc_info, journal.render]
    stamps: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    if not os.isatty(_STDERR):
        return stamps, [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    # Plain tracebacks: the richer ones print local variables, which can hold keys and prompts.
    console = structlog.dev.ConsoleRenderer(
        colors=not os.environ.get("NO_COLOR"),
        exception_formatter=structlog.dev.plain_traceback,
        repr_native_str=True,
    )
    return stamps, [console]


@functools.cache
def _stderr() -> TextIO:
    """One for the process, so that lines keep their order across a reload."""
    # Started without a stderr, the process has since given that number to some other file.
    descriptor = _STDERR if sys.__stderr__ else os.open(os.devnull, os.O_WRONLY)
    return cast(TextIO, Outlet(descriptor, _describe_loss))


def _describe_loss(lines: int) -> str:
    event: Any = {"event": "stderr did not take some log lines", "lost": lines}
    stamps, renderers = _processors()
    for processor in (*stamps, *renderers):
        event = processor(None, "warning", event)
    return str(event)
