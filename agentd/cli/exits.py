"""Exit codes."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentd.client import RpcError

FAILED, USAGE, CANCELLED = 1, 2, 130

BY_STATUS = {
    "completed": 0,
    "failed": FAILED,
    "stopped": FAILED,
    "blocked": 3,
    "limit": 4,
    "parked": 5,
    "cancelled": CANCELLED,
}
_CALLERS_FAULT = (
    "usage",
    "not_found",
    "conflict",
    "forbidden",
    "misconfigured",
    "parse_error",
    "invalid_request",
    "unknown_method",
)


class Exit(Exception):
    def __init__(self, message: str, code: int = USAGE) -> None:
        super().__init__(message)
        self.code = code


def code_for_error(error: Exception) -> int:
    if isinstance(error, Exit):
        return error.code
    return USAGE if isinstance(error, RpcError) and error.kind in _CALLERS_FAULT else FAILED


@contextmanager
def in_this_process() -> Iterator[None]:
    """Around code that runs the service here, whose errors the fast path must not import."""
    from ports.errors import AgentdError, UsageError

    try:
        yield
    except AgentdError as error:
        raise Exit(str(error), USAGE if isinstance(error, UsageError) else FAILED) from None
