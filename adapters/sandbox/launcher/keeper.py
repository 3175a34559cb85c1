"""The launcher under Landlock. With no pid namespace to do it, it stays to see every descendant dead."""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import ctypes
import errno
import os
import struct

from adapters.sandbox.launcher.broker import Broker
from adapters.sandbox.launcher.family import family_of
from adapters.sandbox.launcher.kernel import adopt_orphans, call, drop_privileges
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.rules import whole_sandbox
from adapters.sandbox.launcher.start import (
    become_command,
    open_proxy_port,
    receive_descriptor,
    send_descriptor,
)

# chmod, since a command may leave directories that even their owner cannot enter.
REMOVE_TREE = ("/bin/sh", "-c", 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }')
_SWEEP = _signal.SIGUSR1  # what `adapters.common.process` sends, and the kernel when the daemon dies
_AWAITED = (_signal.SIGCHLD, _signal.SIGTERM, _SWEEP)
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5


def main(plan_file: int) -> None:
    plan = Plan.read(plan_file)
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _AWAITED)
    adopt_orphans()
    broker = Broker(plan, open_proxy_port(plan))
    os.mkdir(plan.scratch, 0o700)
    drop_privileges()
    ours, theirs = _socket.socketpair()
    command = os.fork()
    if command == 0:
        os.setpgid(0, 0)  # so that `kill 0` spares the keeper
        whole_sandbox(plan).enforce()
        send_descriptor(theirs, _install_filter(plan.seccomp))
        become_command(plan, plan_file)
    try:
        theirs.close()
        if (requests := receive_descriptor(ours)) is not None:
            _thread.start_new_thread(broker.serve, (requests,))
        code = _wait_for(command)
    finally:
        _kill_descendants()
        _remove(plan.scratch)
    os._exit(code if code >= 0 else 128 - code)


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


def _wait_for(command: int) -> int:
    while (number := _signal.sigwait(_AWAITED)) != _SWEEP:
        if number == _signal.SIGTERM:
            for member in family_of(os.getpid()):
                _send(member.pid, _signal.SIGTERM)
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == command:
                return os.waitstatus_to_exitcode(reaped[1])
    return -int(_signal.SIGKILL)


def _kill_descendants() -> None:
    keeper = os.getpid()
    try:
        while True:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            for member in family_of(keeper):
                # By group, which also catches a child that is being forked.
                _send(member.pid if member.group in (0, 1, keeper) else -member.group, _signal.SIGKILL)
            _signal.sigtimedwait((_signal.SIGCHLD,), 0.05)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    except ChildProcessError:  # orphans come here, so no child means no descendant
        return


def _send(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return


def _remove(scratch: str) -> None:
    try:
        os.rmdir(scratch)
    except OSError:
        quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
        os.waitpid(os.posix_spawn(REMOVE_TREE[0], (*REMOVE_TREE, scratch), {}, file_actions=quiet), 0)
