"""The listening socket."""

import errno
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
import msgspec
import structlog

from agentd import places
from agentd.rpc import messages
from agentd.rpc.connection import serve_connection
from agentd.rpc.lines import Lines
from agentd.rpc.peers import group_id, identify
from agentd.rpc.socket_stream import SocketStream
from agentd.service.service import Service
from ports.errors import Forbidden, Overloaded, UsageError

log = structlog.get_logger()

_BACKLOG = 4096


@contextmanager
def listening(path: str, group: str | None) -> Iterator[socket.socket]:
    """Blocks, so it is for start-up."""
    gid = group_id(group)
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


async def accept_forever(listener: socket.socket, service: Service) -> None:
    clients: set[socket.socket] = set()

    async def serve(client: socket.socket) -> None:
        try:
            await serve_client(client, service)
        finally:
            clients.remove(client)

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
            if len(clients) >= service.settings.daemon.max_connections:
                _turn_away(client, len(clients))
            else:
                clients.add(client)
                connections.start_soon(serve, client)


def _turn_away(client: socket.socket, connections: int) -> None:
    refusal = Overloaded(
        f"the daemon has {connections} connections (daemon.max_connections); try again later"
    )
    with client, suppress(OSError):
        client.send(msgspec.json.encode(messages.error_response(None, refusal)) + b"\n", socket.MSG_DONTWAIT)


async def serve_client(client: socket.socket, service: Service) -> None:
    """Never raises: one client's trouble must not end the daemon."""
    try:
        with client:
            async with SocketStream(client) as stream:
                try:
                    peer = await identify(client, service)
                except Forbidden as refusal:
                    log.warning("refused a connection", reason=str(refusal))
                    await Lines(stream).send([messages.error_response(None, refusal)])
                else:
                    await serve_connection(stream, service, peer)
    except Exception as error:
        log.error("connection failed", exc_info=error)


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
