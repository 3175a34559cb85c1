"""W3C trace context. A span's id follows from what it stands for, so it is the same after a restart."""

import hashlib
from contextvars import ContextVar

from ports.values import Value

TRACEPARENT = r"^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?![\s\S])"


class Trace(Value, frozen=True):
    trace_id: str
    parent: str | None = None  # the caller's span
    flags: str = "01"
    exported: bool = False  # agentd has spans of its own in it

    @property
    def is_recorded(self) -> bool:
        return self.exported and bool(int(self.flags, 16) & 1)

    def traceparent(self, *names: str) -> str:
        """For work under a span: (turn_id,) is a turn's, and (turn_id, call_id) a call's."""
        span = self.span_id(*names) if self.exported or self.parent is None else self.parent
        return f"00-{self.trace_id}-{span}-{self.flags}"

    def span_id(self, *names: str) -> str:
        return hashlib.sha256("\0".join((self.trace_id, *names)).encode()).hexdigest()[:16]


class Onward(Value, frozen=True):
    """The trace, as a model request may carry it."""

    traceparent: str
    hosts: tuple[str, ...] = ()  # that may have it, besides loopback


# Set around a model call that has a span of its own.
ONWARD: ContextVar[Onward | None] = ContextVar("onward", default=None)
