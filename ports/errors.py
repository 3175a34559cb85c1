"""Errors that cross ports. Each message names the cause and, where there is one, the fix."""

import difflib
import importlib.util
import os
from collections.abc import Iterable


class AgentdError(Exception):
    """An expected failure. Anything else that is raised is a bug."""


class UsageError(AgentdError):
    """A request or a setting cannot be honoured."""


class NotFound(AgentdError):
    """No session, turn or approval has that id."""


class Forbidden(AgentdError):
    """The caller is not permitted to."""


class Conflict(AgentdError):
    """The request contradicts what is stored."""


class Overloaded(AgentdError):
    """A bounded queue is full. The same request may succeed later."""


class StorageError(AgentdError):
    """The journal could not be read or written."""


class Unreachable(StorageError):
    """The journal's server does not answer. That is no fault of a turn's, which goes on once it does."""


class OwnershipLost(StorageError):
    """Another process owns the session now, so nothing was appended."""


def root_cause(error: Exception) -> Exception:
    """The error itself, out of the groups that task groups wrap it in."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


class MissingExtra(UsageError):
    """A feature needs an optional dependency that is not installed."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The end of an "unknown name" message: the nearest valid name, or else all of them."""
    names = sorted(valid)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"


def require_extra(module: str, extra: str, feature: str) -> None:
    """Raises UsageError unless that top-level module is installed. It imports nothing."""
    if importlib.util.find_spec(module) is None:
        raise extra_needed(extra, feature)


def extra_needed(extra: str, feature: str) -> UsageError:
    # Without --force, pipx leaves an installed package as it is, and exits 0.
    return MissingExtra(
        f"{feature} needs the extra {extra!r}; in agentd's clone, run `pipx install --force '.[{extra}]'`, "
        "or install the same with whatever installed agentd. List your other extras too, "
        "and restart a running daemon"
    )


def key_advice() -> str:
    """The end of a "no key" message. Whoever reads it may well have the key in their own shell."""
    if "CREDENTIALS_DIRECTORY" not in os.environ:
        return "export it, and restart the daemon if one runs"
    return (
        "the service does not see your shell's keys, so put it in a file of that name in "
        "~/.local/state/agentd/keys (/etc/agentd/keys for the system unit), and restart the service"
    )
