"""The launcher that takes bubblewrap into a neighbourhood's network namespace."""

import _socket
import os

from adapters.sandbox.launcher.kernel import libc_call
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.start import become_command, send_descriptor

_GET_OWNER = 0xB701  # NS_GET_USERNS


def hand_over(channel: int) -> None:
    """Runs in a new namespace. The descriptor keeps that alive, with no process in it."""
    send_descriptor(_socket.socket(fileno=channel), os.open("/proc/self/ns/net", os.O_RDONLY))


def main(plan_file: int) -> None:
    """bubblewrap goes on to make a user namespace below the owner's, which has no power over this one."""
    plan = Plan.read(plan_file)
    assert plan.neighbourhood is not None
    try:
        owner = libc_call("ioctl", plan.neighbourhood, _GET_OWNER)
        if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
            libc_call("setns", owner, 0)
        libc_call("setns", plan.neighbourhood, 0)
    except OSError as error:
        raise OSError(
            f"background commands share a network namespace, which cannot be entered ({error.strerror}); "
            "allow unprivileged user namespaces and setns"
        ) from None
    os.close(owner)
    os.close(plan.neighbourhood)
    become_command(plan, plan_file)
