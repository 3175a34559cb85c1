"""W3C trace context. A span's id follows from what it stands for, so it is the same after a restart."""

import hashlib

from ports.values import Value

TRACEPARENT = r"^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?![\s\S])"


class Trace(Value, frozen=True):
    trace_id: str
    parent: str | None = None  # the caller's span
    flags: str = "01"
    exported: bool = False  # agentd has spans of its own in it

    def traceparent(self, *names: str) -> str:
        """For work under a span: (turn_id,) is a turn's, and (turn_id, call_id) a call's."""
        span = self.span_id(*names) if self.exported or self.parent is None else self.parent
        return f"00-{self.trace_id}-{span}-{self.flags}"

    def span_id(self, *names: str) -> str:
        return hashlib.sha256("\0".join((self.trace_id, *names)).encode()).hexdigest()[:16]
