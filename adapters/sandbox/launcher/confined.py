"""The launcher under Landlock: a keeper that also answers the command's seccomp filter."""

import _socket
import _thread
import ctypes
import errno
import os
import struct

from adapters.sandbox.launcher.broker import Broker
from adapters.sandbox.launcher.keeper import (
    REMOVE_TREE,
    become_keeper,
    fork_command,
    kill_descendants,
    wait_for,
)
from adapters.sandbox.launcher.kernel import call, drop_privileges
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.rules import whole_sandbox
from adapters.sandbox.launcher.start import (
    become_command,
    open_proxy_port,
    receive_descriptor,
    send_descriptor,
)

_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5


def main(plan_file: int) -> None:
    plan = Plan.read(plan_file)
    become_keeper()
    broker = Broker(plan, open_proxy_port(plan))
    os.mkdir(plan.scratch, 0o700)
    drop_privileges()
    ours, theirs = _socket.socketpair()
    if (command := fork_command()) == 0:
        whole_sandbox(plan).enforce()
        send_descriptor(theirs, _install_filter(plan.seccomp))
        become_command(plan, plan_file)
    try:
        theirs.close()
        if (requests := receive_descriptor(ours)) is not None:
            _thread.start_new_thread(broker.serve, (requests,))
        code = wait_for(command)
    finally:
        kill_descendants()
        _remove(plan.scratch)
    os._exit(code)


def _install_filter(program: bytes) -> int:
    """Returns the descriptor on which the filter's questions arrive."""
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    try:
        return call("seccomp", _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return call("seccomp", _SET_FILTER, _NEW_LISTENER, header)  # before Linux 5.19


def _remove(scratch: str) -> None:
    try:
        os.rmdir(scratch)
    except OSError:
        quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
        os.waitpid(os.posix_spawn(REMOVE_TREE[0], (*REMOVE_TREE, scratch), {}, file_actions=quiet), 0)
