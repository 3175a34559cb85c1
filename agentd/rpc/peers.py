"""Who is at the other end of a connection, and what they may do."""

import array
import grp
import os
import pwd
import socket
import struct
from collections.abc import Collection
from contextlib import suppress

from anyio import to_thread
from msgspec import Struct

from agentd.service.console import Account
from agentd.service.permissions import may_approve
from agentd.service.service import Service
from ports.errors import Forbidden, UsageError

_CREDENTIALS = struct.Struct("iII")
_SO_PEERGROUPS = 59


class Peer(Struct, frozen=True):
    name: str  # that its decisions are recorded under
    is_operator: bool
    may_approve: bool
    is_own_tool: bool
    account: Account
    login: str | None = None  # of the console, if it came that way

    def require_outsider(self) -> None:
        if self.is_own_tool:
            raise Forbidden("this process was started by an agent's command or a hook, so it may only look")

    def require_approver(self) -> None:
        if not self.may_approve:
            raise Forbidden(f"{self.name} may not decide for agents; see clients.approving_users")

    def require_operator(self) -> None:
        if not self.is_operator:
            raise Forbidden(f"{self.name} is not the operator: only the daemon's own user and root are")


async def identify(client: socket.socket, service: Service) -> Peer:
    """Raises Forbidden."""
    pid, uid, groups = credentials(client)
    is_own_tool = await service.lineage.is_own(pid)  # first, since the process may not stay
    return await peer_for(Account(uid, tuple(groups)), service, is_own_tool=is_own_tool)


async def peer_for(
    account: Account, service: Service, *, is_own_tool: bool = False, login: str | None = None
) -> Peer:
    """With the rights that the config gives that account now. Raises Forbidden."""
    uid, group = account.uid, service.settings.daemon.socket_group
    user = await to_thread.run_sync(permitted_user, uid, account.groups, group)
    if user is None:
        raise Forbidden(f"uid {uid} is not in daemon.socket_group")
    approves = not is_own_tool and may_approve(user, uid, service.settings)
    return Peer(f"user:{user}", uid in (0, os.geteuid()), approves, is_own_tool, account, login)


def permitted_user(uid: int, groups: Collection[int], group: str | None) -> str | None:
    """The user's name, or None if they may not use the socket. Blocks."""
    if uid not in (0, os.geteuid()) and (group is None or group_id(group) not in groups):
        return None
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def group_id(group: str | None) -> int | None:
    try:
        return None if group is None else grp.getgrnam(group).gr_gid
    except KeyError:
        raise UsageError(
            f"daemon.socket_group: there is no group {group!r}; create it with groupadd"
        ) from None


def credentials(client: socket.socket) -> tuple[int, int, list[int]]:
    """The groups come from the kernel, since systemd can give a process some that /etc/group does not."""
    pid, uid, gid = _CREDENTIALS.unpack(
        client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    groups = [gid]
    with suppress(OSError):  # more than the 256 that Python can ask for
        groups += array.array("I", client.getsockopt(socket.SOL_SOCKET, _SO_PEERGROUPS, 1024))
    return pid, uid, groups
