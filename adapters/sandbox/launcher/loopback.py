"""TCP under Landlock, where the only loopback is the host's.

The kernel refuses the command every TCP bind and connect, and the broker makes these for it. A table
that only keepers can reach holds, for each port, the socket with which a neighbour listens there.
"""

import _socket
import errno
import os
import select
import struct

from adapters.sandbox.launcher.kernel import call
from adapters.sandbox.launcher.listeners import tcp_listeners

_V4, _V6, _MAPPED = bytes((127, 0, 0, 1)), bytes(15) + b"\1", bytes(10) + b"\xff\xff"
_MOST_BOUND = 4096
_BACKLOG = 4096  # a connection cannot wait for room
_HANDSHAKE_MILLISECONDS = 500  # less than TCP waits to try again, when the port could be a stranger's


class Loopback:
    def __init__(self, table: int) -> None:
        self._table = table
        self._bound: dict[int, None] = {}  # the inodes of the latest sockets that were bound here

    def bind(self, sock: _socket.socket, address: bytes) -> None:
        """A server that asks for every interface gets loopback."""
        host, port = _parse(sock, address)
        if not any(host):
            host = _V4 if len(host) == 4 or not _is_v6_only(sock) else _V6
        if host not in (_V4, _V6):
            raise OSError(errno.EACCES, "")
        _call_at("bind", sock, host, port)
        self._bound[_inode(sock)] = None
        if len(self._bound) > _MOST_BOUND:
            del self._bound[next(iter(self._bound))]

    def listen(self, sock: _socket.socket) -> None:
        # The address that a socket shows is no proof: one that came from `connect` can lapse at any time.
        if _inode(sock) not in self._bound:
            self.bind(sock, struct.pack("H26x", sock.family))
        sock.listen(_BACKLOG)
        name, port = sock.getsockname()[:2]
        host = _socket.inet_pton(sock.family, name).removeprefix(_MAPPED)
        os.pwrite(self._table, struct.pack("Q", _inode(sock)), _slot(host, port))

    def connect(self, sock: _socket.socket, address: bytes) -> None:
        host, port = _parse(sock, address)
        if not any(host):
            host = _V4 if len(host) == 4 else _V6
        if host not in (_V4, _V6):
            raise OSError(errno.EACCES, "")
        ours = int.from_bytes(os.pread(self._table, 8, _slot(host, port)), "little")
        if _listening_at(host, port) != {ours}:
            raise OSError(errno.ECONNREFUSED, "")
        # Looking again catches a stranger who took the port over in between.
        if not _handshake(sock, host, port) or _listening_at(host, port) - {ours}:
            call("connect", sock.fileno(), bytes(16), 16)  # AF_UNSPEC undoes it
            raise OSError(errno.ECONNREFUSED, "")


def _handshake(sock: _socket.socket, host: bytes, port: int) -> bool:
    was_blocking = os.get_blocking(sock.fileno())
    os.set_blocking(sock.fileno(), False)
    try:
        try:
            _call_at("connect", sock, host, port)
        except BlockingIOError:
            waiting = select.poll()
            waiting.register(sock.fileno(), select.POLLOUT)
            waiting.poll(_HANDSHAKE_MILLISECONDS)
            _call_at("connect", sock, host, port)  # gives the outcome
    except BlockingIOError:
        return False
    finally:
        os.set_blocking(sock.fileno(), was_blocking)
    return True


def _listening_at(host: bytes, port: int) -> set[int]:
    """The inodes of the sockets that a connection to there would choose from."""
    on_port = [(at.removeprefix(_MAPPED), inode) for at, number, inode in tcp_listeners() if number == port]
    exact = {inode for at, inode in on_port if at == host}
    return exact or {inode for at, inode in on_port if not any(at)}


def _parse(sock: _socket.socket, address: bytes) -> tuple[bytes, int]:
    """An IPv4 host has four bytes, also when it was written as IPv6."""
    if address[:2] != struct.pack("H", sock.family):
        raise OSError(errno.EAFNOSUPPORT, "")
    is_v4 = sock.family == _socket.AF_INET
    if len(address) < (16 if is_v4 else 24):
        raise OSError(errno.EINVAL, "")
    return address[4:8] if is_v4 else address[8:24].removeprefix(_MAPPED), int.from_bytes(address[2:4])


def _call_at(name: str, sock: _socket.socket, host: bytes, port: int) -> None:
    address = struct.pack("H", sock.family) + port.to_bytes(2)
    if sock.family == _socket.AF_INET:
        address += host + bytes(8)
    else:
        address += bytes(4) + (_MAPPED + host if host == _V4 else host) + bytes(4)
    call(name, sock.fileno(), address, len(address))


def _is_v6_only(sock: _socket.socket) -> bool:
    return bool(sock.getsockopt(_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY))


def _inode(sock: _socket.socket) -> int:
    return os.fstat(sock.fileno()).st_ino


def _slot(host: bytes, port: int) -> int:
    return (port * 2 + (host == _V6)) * 8
