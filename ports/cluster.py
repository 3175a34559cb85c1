"""The ports of a cluster, and the `[cluster]` table. Only ids and queues' names go through the dispatcher."""

import socket
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal, Protocol, TypeAlias

from pydantic import Field

from ports.journal import Lease
from ports.tables import Table, Variable
from ports.values import Value

Role: TypeAlias = Literal["door", "worker"]
# An open assignment may be passed on to the session's last worker, as an offer that it may decline.
Terms: TypeAlias = Literal["open", "offer", "final"]

_Name: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]
_Path: TypeAlias = Annotated[str, Field(pattern=r"^/[^\x00]*$")]


class TlsSettings(Table):
    enabled: bool | None = None  # by default, if any other key here or an API key is set
    ca_file: _Path | None = None
    cert_file: _Path | None = None
    key_file: _Path | None = None
    server_name: str | None = None


class ClusterSettings(Table):
    temporal: Annotated[str | None, Field(pattern=r"^[^\s/@]+:\d{1,5}$")] = None  # None: no cluster
    namespace: Annotated[str, Field(min_length=1)] = "default"
    task_queue: _Name = "agentd"
    api_key_env: Variable | None = None
    tls: TlsSettings = TlsSettings()
    host: _Name | None = None
    shared_workspaces: list[_Path] = []
    heartbeat_timeout: Annotated[float, Field(ge=1, le=600)] = 3

    @property
    def host_name(self) -> str:
        return self.host or socket.gethostname()


class Assignment(Value, frozen=True):
    """One worker is to take one session a turn further."""

    session_id: str
    stamp: int  # later assignments of the session have higher ones
    terms: Terms


class Verdict(Value, frozen=True):
    """What is to happen to the session next."""

    next: Literal["rest", "again", "later"]
    host: str | None = None  # only on a worker of that host
    worker: str | None = None  # on that worker, if it is quick to take it
    declined: bool = False  # so the next assignment is final


Work: TypeAlias = Callable[[Assignment], Awaitable[Verdict]]


class Dispatcher(Protocol):
    def wake(self, session_id: str) -> None:
        """Have a worker look at the session. Never blocks, and may be lost with this process."""

    def ensure(self, session_id: str) -> None:
        """The same, unless it is being seen to already."""


class Membership(Protocol):
    """This process's place among those that share a journal."""

    @property
    def name(self) -> str: ...

    async def take_over(self, session_id: str, stamp: int) -> Lease | None:
        """Claim it, and so fence any other member that owns it. None if that is no member.

        Raises OwnershipLost if it has been taken with a higher stamp.
        """

    async def last_worker(self, session_id: str) -> str | None:
        """The name of the one that took it over last, if that is alive."""

    async def unowned(self) -> list[str]:
        """Sessions with a turn that can go on, and no living owner."""


class Relay(Protocol):
    """Messages to every other process, in the order of sending. They are not stored, and may be lost."""

    def send(self, topic: str, message: bytes) -> None:
        """Never blocks. The message is JSON."""

    def listen(self, topic: str, hear: Callable[[bytes], None]) -> None: ...

    def on_loss(self, call: Callable[[], None]) -> None:
        """Called when messages to or from this process may have been lost, before any later one is heard."""
