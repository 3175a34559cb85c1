"""The ports of a cluster, and the `[cluster]` table. Only ids and queues' names go through the dispatcher."""

import socket
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal, Protocol, Self, TypeAlias

from pydantic import Field, model_validator

from ports.journal import Lease
from ports.tables import Table, Variable, shaped
from ports.values import Value

Role: TypeAlias = Literal["door", "worker"]
# An open assignment may be passed on to the session's last worker, as an offer that it may decline.
Terms: TypeAlias = Literal["open", "offer", "final"]

_Name: TypeAlias = Annotated[
    str, shaped(r"[A-Za-z0-9][\w.-]{0,99}", "a letter or digit, and then up to 99 of those or of _ . -")
]
_Path: TypeAlias = Annotated[str, shaped(r"/[^\x00\n]*", "a path that starts with /")]
_HOST = r"([\w.-]+|\[[0-9A-Fa-f:.]+\])"
_PORT = r"([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_Address: TypeAlias = Annotated[
    str, shaped(f"{_HOST}:{_PORT}", "HOST:PORT with no scheme, like temporal.example.org:7233")
]


class TlsSettings(Table):
    enabled: bool | None = None  # by default, if any other key here or an API key is set
    ca_file: _Path | None = None
    cert_file: _Path | None = None
    key_file: _Path | None = None
    server_name: Annotated[str, shaped(_HOST, "a host's name, with no scheme or port")] | None = None

    @property
    def has_options(self) -> bool:
        return any((self.ca_file, self.cert_file, self.key_file, self.server_name))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.enabled is False and self.has_options:
            raise ValueError("enabled is false, so its other keys would be ignored; remove one")
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together; set both, or neither")
        return self


class ClusterSettings(Table):
    temporal: _Address | None = None  # None: no cluster
    namespace: Annotated[str, shaped(r"\S+", "a name, with no spaces")] = "default"
    task_queue: _Name = "agentd"
    api_key_env: Variable | None = None
    tls: TlsSettings = TlsSettings()
    host: _Name | None = None
    shared_workspaces: list[_Path] = []
    heartbeat_timeout: Annotated[float, Field(ge=1, le=600)] = 3

    @property
    def host_name(self) -> str:
        return self.host or socket.gethostname()

    @property
    def member_host(self) -> str | None:
        """None outside a cluster."""
        return self.host_name if self.temporal else None

    @property
    def description(self) -> str | None:
        names = f"namespace {self.namespace}, queue {self.task_queue}, host {self.host_name}"
        return self.temporal and f"Temporal at {self.temporal}, {names}"

    @property
    def uses_tls(self) -> bool:
        by_default = self.tls.has_options or self.api_key_env is not None
        return by_default if self.tls.enabled is None else self.tls.enabled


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

    async def take_over(self, session_id: str, stamp: int, *, to_run: bool = True) -> Lease | None:
        """Claim it, and so fence any other member that owns it. None if that is no member.

        Raises OwnershipLost if it has been taken with a higher stamp.
        """

    async def last_worker(self, session_id: str) -> str | None:
        """The name of the one that last took it over to run it, if that is alive."""

    async def unowned(self) -> list[str]:
        """Sessions with a turn that can go on, and no living owner."""


class Relay(Protocol):
    """Messages to every other process, in the order of sending. They are not stored, and may be lost."""

    def send(self, topic: str, message: bytes, *, for_doors: bool = False) -> None:
        """Never blocks. The message is JSON. Those for doors alone keep their order among themselves."""

    def listen(self, topic: str, hear: Callable[[bytes], None]) -> None: ...

    def on_loss(self, call: Callable[[], None]) -> None:
        """Called when messages to or from this process may have been lost, before any later one is heard."""
