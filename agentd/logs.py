"""Logs go to stderr: readable on a terminal, one JSON object per line anywhere else."""

import logging
import os
import sys

import structlog
from structlog.typing import Processor


def configure_logs(level: str) -> None:
    stamps: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    # Plain tracebacks: the richer ones print local variables, which can hold keys and prompts.
    console = structlog.dev.ConsoleRenderer(
        colors=not os.environ.get("NO_COLOR"),
        exception_formatter=structlog.dev.plain_traceback,
        repr_native_str=True,
    )
    renderers: list[Processor] = (
        [console]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[*stamps, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # Libraries stay at warning whatever the level: below it, the SDKs log request headers.
    handler = logging.StreamHandler()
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
