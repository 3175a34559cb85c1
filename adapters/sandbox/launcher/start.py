"""The steps that both kinds share, and all that the launcher does inside bubblewrap."""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import struct

from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.rules import ABI_SCOPES, own_sockets_only

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")


def main(plan_file: int) -> None:
    plan = Plan.read(plan_file)
    open_proxy_port(plan)
    if plan.abi >= ABI_SCOPES:
        own_sockets_only(plan.abi).enforce()
    become_command(plan, plan_file)


def open_proxy_port(plan: Plan) -> int | None:
    """Listen on the command's loopback, and hand the socket to the daemon, which serves it."""
    if plan.proxy_channel is None:
        return None
    listener = _socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    port: int = listener.getsockname()[1]
    send_descriptor(_socket.socket(fileno=plan.proxy_channel), listener.fileno())
    listener.close()
    plan.env.update(dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}"), NODE_USE_ENV_PROXY="1")
    return port


def send_descriptor(channel: _socket.socket, descriptor: int) -> None:
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", descriptor))])
    channel.close()


def receive_descriptor(channel: _socket.socket) -> int | None:
    _, attached, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(4), _socket.MSG_CMSG_CLOEXEC)
    return struct.unpack("i", attached[0][2])[0] if attached else None


def become_command(plan: Plan, plan_file: int) -> None:
    """An emptied plan file tells the daemon that the exit code is the command's own."""
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT):  # Python has changed these
        _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    if plan.stdout != 1:
        os.dup2(plan.stdout, 1)
        os.close(plan.stdout)
    os.ftruncate(plan_file, 0)
    try:
        _execute(plan)
    except OSError as error:
        os.ftruncate(plan_file, 1)
        raise OSError(error.errno, error.strerror, plan.argv[0]) from None


def _execute(plan: Plan) -> None:
    """`os.execvpe` imports modules, which may be out of sight by now."""
    name = plan.argv[0]
    folders = [""] if "/" in name else plan.env.get("PATH", os.defpath).split(":")
    refusals: list[OSError] = []
    for folder in folders:
        try:
            os.execve(os.path.join(folder, name), plan.argv, plan.env)
        except OSError as error:
            refusals.append(error)
    absent = (FileNotFoundError, NotADirectoryError)
    raise next((error for error in refusals if not isinstance(error, absent)), refusals[-1])
