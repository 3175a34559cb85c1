"""Socket activation: systemd holds the socket, so clients queue there while the daemon restarts."""

import os
import socket

from ports.errors import UsageError

_FIRST_FD = 3
_FIX = "give the socket unit one ListenStream= with a path, and Accept=no"


def activated_socket() -> socket.socket | None:
    """The socket that systemd passed to this process, if any. Only the first call returns it."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return None
    count = os.environ.get("LISTEN_FDS", "0")
    for name in ("LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS", "LISTEN_FDNAMES"):
        os.environ.pop(name, None)
    if count == "0":
        return None
    if count != "1":
        raise UsageError(f"agentd takes one socket from systemd, but LISTEN_FDS is {count!r}; {_FIX}")
    try:
        passed = socket.socket(fileno=_FIRST_FD)
    except OSError as error:
        raise UsageError(f"what systemd passed is not a socket ({error.strerror}); {_FIX}") from None
    if fault := _fault(passed):
        passed.close()
        raise UsageError(f"the socket that systemd passed {fault}; {_FIX}")
    passed.set_inheritable(False)
    passed.setblocking(False)
    return passed


def _fault(passed: socket.socket) -> str | None:
    if (passed.family, passed.type) != (socket.AF_UNIX, socket.SOCK_STREAM):
        return "is not a unix stream socket"
    if not passed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
        return "is not listening"
    if not isinstance(passed.getsockname(), str):
        return "is abstract, so no file mode guards it and a sandbox cannot hide it"
    return None
