"""What the socket needs of the web console."""

from collections.abc import Collection
from datetime import datetime
from typing import Protocol

from ports.values import Value


class Account(Value, frozen=True):
    """A user, as the kernel named them to the socket."""

    uid: int
    groups: tuple[int, ...]


class Invitation(Value, frozen=True):
    url: str  # logs one browser in
    expires_at: datetime


class LoginInfo(Value, frozen=True):
    login_id: str
    user: str
    uid: int
    browser: str  # as it described itself
    created_at: datetime
    expires_at: datetime


class ConsoleDoor(Protocol):
    async def invite(self, account: Account, user: str) -> Invitation:
        """Starts to listen, if need be. Raises UsageError."""

    def logins(self) -> list[LoginInfo]: ...

    async def revoke(self, login_ids: Collection[str]) -> None:
        """Their streams end too. Raises StorageError."""

    def withdraw_invitations(self, uid: int | None) -> None:
        """That user's unused ones, or everyone's."""
