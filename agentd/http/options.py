"""A host's guards and limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentd.http.addresses import is_loopback
from ports.errors import UsageError


@dataclass(frozen=True, slots=True, kw_only=True)
class HostOptions:
    """Times are in seconds."""

    token: str | None = field(repr=False)  # None serves anyone, and only on loopback
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()
    max_connections: int = 1024
    io_timeout: float = 30
    max_concurrent: int = 16
    max_retained: int = 4096
    max_events: int = 1024  # of an execution that is kept in memory
    timeout: float = 3600
    grace: float = 5
    adapter_timeout: float = 10
    keepalive: float = 10

    def check(self, address: str) -> None:
        """Raises UsageError if they are unfit for a socket bound to that address."""
        if self.token is None and not is_loopback(address):
            raise UsageError(f"without a token, HTTP is served only on loopback, and {address} is not")
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError("the HTTP token must be printable ASCII, with no space")
