"""The launcher under `off`. With no pid namespace to do it, it stays to see every descendant dead."""

import _signal  # type: ignore[import-not-found]
import os

from adapters.sandbox.launcher.family import family_of
from adapters.sandbox.launcher.kernel import adopt_orphans, die_with_parent
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.start import become_command

# chmod, since a command may leave directories that even their owner cannot enter.
REMOVE_TREE = ("/bin/sh", "-c", 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }')
_SWEEP = _signal.SIGUSR1  # what `adapters.common.process` sends, and the kernel when the daemon dies
_AWAITED = (_signal.SIGCHLD, _signal.SIGTERM, _SWEEP)
_MOST_IDLE_ROUNDS = 10


def main(plan_file: int) -> None:
    plan = Plan.read(plan_file)
    become_keeper()
    if (command := fork_command()) == 0:
        become_command(plan, plan_file)
    try:
        code = wait_for(command)
    finally:
        kill_descendants()
    os._exit(code)


def become_keeper() -> None:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, (*_AWAITED, _signal.SIGHUP))
    adopt_orphans()


def fork_command() -> int:
    keeper = os.getpid()
    if (command := os.fork()) == 0:
        os.setpgid(0, 0)  # so that `kill 0` spares the keeper
        die_with_parent()
        if os.getppid() != keeper:
            os._exit(1)
    return command


def wait_for(command: int) -> int:
    """Its exit code, as a shell would give it."""
    while (number := _signal.sigwait(_AWAITED)) != _SWEEP:
        if number == _signal.SIGTERM:
            for member in family_of(os.getpid()):
                _send(member.pid, _signal.SIGTERM)
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == command:
                code = os.waitstatus_to_exitcode(reaped[1])
                return code if code >= 0 else 128 - code
    return 128 + int(_signal.SIGKILL)


def kill_descendants() -> None:
    """It gives up only on those that it may not signal, as after sudo."""
    keeper, idle_rounds = os.getpid(), 0
    try:
        while idle_rounds < _MOST_IDLE_ROUNDS:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            idle_rounds += 1
            for member in family_of(keeper):
                # By group, which also catches a child that is being forked.
                target = member.pid if member.group in (0, 1, keeper) else -member.group
                if _send(target, _signal.SIGKILL) and not member.is_zombie:
                    idle_rounds = 0
            _signal.sigtimedwait((_signal.SIGCHLD,), 0.05)
            while os.waitpid(-1, os.WNOHANG)[0]:
                idle_rounds = 0
    except ChildProcessError:  # orphans come here, so no child means no descendant
        return


def _send(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
