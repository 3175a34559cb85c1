"""The system calls that Landlock does not govern, and whose arguments seccomp cannot read.

The keeper makes each on the command's behalf, from its own copy of the arguments. Letting the call go
ahead after a check would let another thread change them in between. So a call goes ahead only
where Landlock will judge it anyway.
"""

import ctypes
import errno
import os
import struct
import time

from adapters.sandbox.launcher.caller import Caller, as_int, lies_in, require
from adapters.sandbox.launcher.kernel import NUMBERS, call
from adapters.sandbox.launcher.plan import WRITE, Plan
from adapters.sandbox.launcher.sockets import SOCKET_CALLS, Sockets

# What each call does, and how its first arguments name the file: by a path, a path whose last link is not
# followed, a descriptor, or a directory and a path. Last, where its AT_ flags are.
FILE_CALLS: dict[str, tuple[str, str, int | None]] = {
    "chmod": ("chmod", "path", None),
    "fchmod": ("chmod", "fd", None),
    "fchmodat": ("chmod", "at", None),
    "fchmodat2": ("chmod", "at", 3),
    "chown": ("chown", "path", None),
    "lchown": ("chown", "link", None),
    "fchown": ("chown", "fd", None),
    "fchownat": ("chown", "at", 4),
    "utimensat": ("utime", "at", 3),
    "setxattr": ("setxattr", "path", None),
    "lsetxattr": ("setxattr", "link", None),
    "fsetxattr": ("setxattr", "fd", None),
    "removexattr": ("removexattr", "path", None),
    "lremovexattr": ("removexattr", "link", None),
    "fremovexattr": ("removexattr", "fd", None),
    "truncate": ("truncate", "path", None),
}
_NAMES = {number: name for name, number in NUMBERS.items()}
_RECEIVE, _ANSWER = 0xC0502100, 0xC0182101  # SECCOMP_IOCTL_NOTIF_RECV and _SEND
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_GO_AHEAD = 1  # SECCOMP_USER_NOTIF_FLAG_CONTINUE
_MAX_ATTRIBUTE = 65536


class Broker:
    def __init__(self, plan: Plan, proxy_port: int | None) -> None:
        self._writable = [path for path, access in plan.paths.items() if access == WRITE]
        self._sockets = Sockets(plan, proxy_port)

    def serve(self, requests: int) -> None:
        try:
            while True:
                self._answer_one(requests)
        finally:
            os.close(requests)  # from now on these calls fail, rather than wait

    def _answer_one(self, requests: int) -> None:
        question = ctypes.create_string_buffer(80)
        try:
            call("ioctl", requests, _RECEIVE, question)
        except (FileNotFoundError, InterruptedError):  # the caller was interrupted, or none is left
            time.sleep(0.001)
            return
        request, thread, _, number, _, _, *arguments = struct.unpack("=QIIiIQ6Q", question.raw)
        caller, failure, flags = Caller(requests, request, thread), 0, 0
        try:
            if (name := _NAMES[number]) not in SOCKET_CALLS:
                self._change_file(name, caller, arguments)
            elif self._sockets.is_for_landlock(name, caller, arguments):
                flags = _GO_AHEAD
            else:
                self._sockets.perform(name, caller, arguments)
        except OSError as error:
            failure = error.errno or errno.EPERM
        except (ValueError, OverflowError):
            failure = errno.EINVAL
        finally:
            caller.close()
        try:
            call("ioctl", requests, _ANSWER, struct.pack("=QqiI", request, 0, -failure, flags))
        except FileNotFoundError:
            return

    def _change_file(self, name: str, caller: Caller, arguments: list[int]) -> None:
        file, rest = _target(name, caller, arguments)
        require(os.stat(file).st_nlink == 0 or lies_in(file, self._writable))
        _change(FILE_CALLS[name][0], file, caller, rest)


def _target(name: str, caller: Caller, arguments: list[int]) -> tuple[str, list[int]]:
    """The file, and the arguments after those that name it."""
    _, form, flags_at = FILE_CALLS[name]
    if form == "fd":
        return caller.pin("", as_int(arguments[0])), arguments[1:]
    directory, address, *rest = arguments if form == "at" else (_AT_FDCWD, *arguments)
    if name == "utimensat" and not address:
        return caller.pin("", as_int(directory)), rest
    flags = arguments[flags_at] if flags_at else 0
    path = os.fsdecode(caller.string(address))
    if not path and not flags & _AT_EMPTY_PATH:
        raise OSError(errno.ENOENT, "")
    return caller.pin(path, as_int(directory), form != "link" and not flags & _AT_SYMLINK_NOFOLLOW), rest


def _change(operation: str, file: str, caller: Caller, rest: list[int]) -> None:
    match operation:
        case "chmod":
            os.chmod(file, rest[0] & 0o7777)
        case "chown":
            call("fchownat", _AT_FDCWD, os.fsencode(file), rest[0], rest[1], 0)
        case "utime":
            call("utimensat", _AT_FDCWD, os.fsencode(file), caller.read(rest[0], 32) if rest[0] else None, 0)
        case "setxattr" if rest[2] > _MAX_ATTRIBUTE:
            raise OSError(errno.E2BIG, "")
        case "setxattr":
            os.setxattr(file, caller.string(rest[0]), caller.read(rest[1], rest[2]), as_int(rest[3]))
        case "removexattr":
            os.removexattr(file, caller.string(rest[0]))
        case "truncate":
            os.truncate(file, rest[0])
