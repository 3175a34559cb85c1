"""Log lines for journald, which adds the time itself and reads the priority from a prefix."""

import json
import os
import re

from structlog.typing import EventDict, WrappedLogger

_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}
_PLAIN = re.compile(r"[\w/:.,+@-]+", re.ASCII)
_LONGEST_VALUE = 8000  # characters
_LONGEST_LINE = 32_000  # journald splits a line at 48 KiB, and would look for a priority in the rest


def is_journal(descriptor: int) -> bool:
    """The variable alone is not enough: a child whose stderr was redirected inherits it too."""
    try:
        stream = os.fstat(descriptor)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def render(_logger: WrappedLogger, _method: str, event: EventDict) -> str:
    priority = _PRIORITIES.get(event.pop("level", ""), 6)
    message = json.dumps(str(event.pop("event", "")))[1:-1]
    fields = (f"{name}={_value(value)}" for name, value in event.items())
    return " ".join([f"<{priority}>{message}", *fields])[:_LONGEST_LINE]


def _value(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value, default=repr, skipkeys=True)
    if len(value) > _LONGEST_VALUE:  # a traceback has its cause at the end
        value = f"{value[: _LONGEST_VALUE // 2]}...{value[-_LONGEST_VALUE // 2 :]}"
    return value if _PLAIN.fullmatch(value) else json.dumps(value)
