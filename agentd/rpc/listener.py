"""The listening socket, and who may use it."""

import array
import errno
import grp
import os
import pwd
import socket
import stat
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import anyio
import structlog
from anyio import to_thread
from anyio.abc import UNIXSocketStream

from agentd import places
from agentd.rpc import messages, protocol
from agentd.rpc.connection import serve_connection
from agentd.rpc.lines import Lines
from agentd.service.service import Service
from ports.errors import UsageError

log = structlog.get_logger()

_CREDENTIALS = struct.Struct("iII")
_SO_PEERGROUPS = 59
_BACKLOG = 4096


@contextmanager
def listening(path: str, group: str | None) -> Iterator[socket.socket]:
    """Blocks, so it is for start-up."""
    gid = _group_id(group)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _make_folder(os.path.dirname(path), gid)
            with places.socket_address(path) as address:
                _remove_stale(path, address)
                listener.bind(address)
            # Nobody can connect before listen(), so these leave no window.
            os.chmod(path, 0o600 if gid is None else 0o660)
            os.chown(path, -1, -1 if gid is None else gid)
            listener.listen(_BACKLOG)
        except OSError as error:
            raise UsageError(
                f"cannot listen on {path}: {error.strerror or error}; check AGENTD_SOCKET"
            ) from None
        listener.setblocking(False)
        try:
            yield listener
        finally:
            with suppress(OSError):
                os.unlink(path)


async def accept_forever(listener: socket.socket, service: Service, config: str | None) -> None:
    async with anyio.create_task_group() as connections:
        while True:
            await anyio.wait_readable(listener)
            try:
                client, _ = listener.accept()
            except (BlockingIOError, ConnectionError):
                continue
            except OSError as error:  # out of descriptors or memory: the backlog holds the client
                log.error("cannot accept a connection", error=errno.errorcode.get(error.errno or 0))
                await anyio.sleep(0.5)
                continue
            connections.start_soon(serve_client, client, service, config)


async def serve_client(client: socket.socket, service: Service, config: str | None) -> None:
    """Never raises: one client's trouble must not end the daemon."""
    try:
        with client:
            uid, groups = _credentials(client)
            peer = await to_thread.run_sync(permitted_peer, uid, groups, service.settings.daemon.socket_group)
            async with await UNIXSocketStream.from_socket(client) as stream:
                if peer:
                    await serve_connection(stream, service, peer, config)
                else:
                    log.warning("refused a connection", uid=uid)
                    refusal = messages.Refusal(protocol.FORBIDDEN, f"uid {uid} is not in daemon.socket_group")
                    await Lines(stream).send([messages.error_response(None, refusal)])
    except Exception as error:
        log.error("connection failed", exc_info=error)


def permitted_peer(uid: int, groups: Collection[int], group: str | None) -> str | None:
    """The name that the peer's decisions are recorded under, or None if it is not permitted. Blocks."""
    if uid not in (0, os.geteuid()) and (group is None or _group_id(group) not in groups):
        return None
    try:
        return f"user:{pwd.getpwuid(uid).pw_name}"
    except KeyError:
        return f"user:{uid}"


def _credentials(client: socket.socket) -> tuple[int, list[int]]:
    """The groups come from the kernel, since systemd can give a process some that /etc/group does not."""
    _, uid, gid = _CREDENTIALS.unpack(
        client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    groups = [gid]
    with suppress(OSError):  # more than the 256 that Python can ask for
        groups += array.array("I", client.getsockopt(socket.SOL_SOCKET, _SO_PEERGROUPS, 1024))
    return uid, groups


def _group_id(group: str | None) -> int | None:
    try:
        return None if group is None else grp.getgrnam(group).gr_gid
    except KeyError:
        raise UsageError(
            f"daemon.socket_group: there is no group {group!r}; create it with groupadd"
        ) from None


def _make_folder(folder: str, gid: int | None) -> None:
    if not os.path.isdir(folder):
        os.makedirs(folder, mode=0o700)
        if gid is not None:
            os.chown(folder, -1, gid)
            os.chmod(folder, 0o710)


def _remove_stale(path: str, address: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise UsageError(f"{path} exists and is not a socket; move it away, or set AGENTD_SOCKET elsewhere")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(address) != errno.ECONNREFUSED:
            raise UsageError(
                f"another daemon is listening on {path}; stop it, or set AGENTD_SOCKET elsewhere"
            )
    os.unlink(path)
