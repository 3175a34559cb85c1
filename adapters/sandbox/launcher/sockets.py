"""The broker's answers about sockets."""

import _socket
import os
import struct

from adapters.sandbox.launcher.caller import Caller, as_int, lies_in, require
from adapters.sandbox.launcher.kernel import borrowing_refused, call
from adapters.sandbox.launcher.loopback import Loopback
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.rules import ABI_UNIX

SOCKET_CALLS = ("bind", "connect", "listen")
_UNIX, _INET, _INET6 = (struct.pack("H", af) for af in (_socket.AF_UNIX, _socket.AF_INET, _socket.AF_INET6))
_MAX_ADDRESS = 128


class Sockets:
    def __init__(self, plan: Plan, proxy_port: int | None) -> None:
        self._abi, self._scratch = plan.abi, plan.scratch
        self._proxy = self._loopback = None
        if proxy_port:
            self._proxy = _INET + struct.pack("!H4B", proxy_port, 127, 0, 0, 1)
            if cause := borrowing_refused():
                raise OSError(
                    f"a list of domains needs pidfd_getfd, which is refused here ({cause}); "
                    "allow it in the container's seccomp profile, or set `[sandbox] network` to true or false"
                )
        if plan.loopback:
            table = (
                call("memfd_create", b"listeners", 1) if plan.neighbourhood is None else plan.neighbourhood
            )
            os.set_inheritable(table, False)
            self._loopback = Loopback(table)

    def is_for_landlock(self, name: str, caller: Caller, arguments: list[int]) -> bool:
        """Safe whatever the arguments become: the kernel refuses TCP, and others' files and sockets."""
        if not self._loopback or name == "listen" or (name == "connect" and self._abi < ABI_UNIX):
            return False
        try:
            return caller.read(arguments[1], 2) not in (_INET, _INET6)
        except OSError:
            return True

    def perform(self, name: str, caller: Caller, arguments: list[int]) -> None:
        sock = caller.borrow_socket(as_int(arguments[0]))
        loopback = self._loopback if sock.family in (_socket.AF_INET, _socket.AF_INET6) else None
        if name == "listen":
            if loopback:
                loopback.listen(sock)
            else:
                require(sock.family == _socket.AF_UNIX)
                call("listen", sock.fileno(), as_int(arguments[1]))
            return
        address = caller.read(arguments[1], min(arguments[2] % 2**32, _MAX_ADDRESS))
        if name == "connect" and address[:8] == self._proxy:
            call("connect", sock.fileno(), address, len(address))
        elif loopback:
            (loopback.bind if name == "bind" else loopback.connect)(sock, address)
        else:
            require(name == "connect")
            address = self._own_unix_socket(caller, address)
            call("connect", sock.fileno(), address, len(address))

    def _own_unix_socket(self, caller: Caller, address: bytes) -> bytes:
        path = address[2:].partition(b"\0")[0]
        require(address[:2] == _UNIX and bool(path))
        # Only there is a socket certain to be the command's own.
        require(lies_in(file := caller.pin(os.fsdecode(path)), [self._scratch]))
        return _UNIX + os.fsencode(file)
