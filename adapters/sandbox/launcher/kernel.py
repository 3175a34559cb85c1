"""System calls that Python does not wrap."""

import ctypes
import os

ARCHITECTURES = ("x86_64", "aarch64")
# Each call's number on those two, or -1 where there is no such call.
# fmt: off
_NUMBERS = {
    "add_key": (248, 217), "bind": (49, 200), "capset": (126, 91), "chmod": (90, -1), "chown": (92, -1),
    "connect": (42, 203), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "fchown": (93, 55), "fchownat": (260, 54), "fremovexattr": (199, 16), "fsetxattr": (190, 7),
    "futimesat": (261, -1), "io_uring_setup": (425, 425), "ioctl": (16, 29), "keyctl": (250, 219),
    "landlock_add_rule": (445, 445), "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446), "lchown": (94, -1), "listen": (50, 201), "lremovexattr": (198, 15),
    "lsetxattr": (189, 6), "mq_open": (240, 180), "mq_unlink": (241, 181), "msgctl": (71, 187),
    "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189), "open": (2, -1), "openat": (257, 56),
    "openat2": (437, 437), "pidfd_getfd": (438, 438), "pidfd_open": (434, 434), "prctl": (157, 167),
    "prlimit64": (302, 261), "removexattr": (197, 14), "request_key": (249, 218), "seccomp": (317, 277),
    "semctl": (66, 191), "semget": (64, 190), "semop": (65, 193), "semtimedop": (220, 192),
    "sendmmsg": (307, 269), "sendmsg": (46, 211), "sendto": (44, 206), "setsockopt": (54, 208),
    "setxattr": (188, 5), "shmat": (30, 196), "shmctl": (31, 195), "shmget": (29, 194), "socket": (41, 198),
    "socketpair": (53, 199), "truncate": (76, 45), "utime": (132, -1), "utimensat": (280, 88),
    "utimes": (235, -1), "memfd_create": (319, 279),
}
# fmt: on
_PR_SET_PDEATHSIG, _PR_CAPBSET_DROP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 24, 36, 38
_SIGKILL = 9
_CAPABILITY_VERSION_3 = 0x20080522


def numbers_on(machine: str) -> dict[str, int]:
    """Empty for a machine that is not known."""
    if machine not in ARCHITECTURES or ctypes.sizeof(ctypes.c_void_p) != 8:
        return {}
    column = ARCHITECTURES.index(machine)
    return {name: row[column] for name, row in _NUMBERS.items() if row[column] >= 0}


MACHINE = os.uname().machine
NUMBERS = numbers_on(MACHINE)
_libc = ctypes.CDLL(None, use_errno=True)
_syscall = _libc.syscall
_syscall.restype = ctypes.c_long


def call(name: str, *arguments: object) -> int:
    """An argument is an integer, None, bytes or a ctypes buffer."""
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in (NUMBERS[name], *arguments)]
    return _checked(name, _syscall(*words))


def libc_call(name: str, *arguments: int) -> int:
    """For what must also work on a machine whose numbers are not known."""
    return _checked(name, getattr(_libc, name)(*map(ctypes.c_long, arguments)))


def _checked(name: str, result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def adopt_orphans() -> None:
    libc_call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    libc_call("prctl", _PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)


def borrowing_refused() -> str | None:
    """Why pidfd_getfd does not work here."""
    try:
        handle = call("pidfd_open", os.getpid(), 0)
        try:
            os.close(call("pidfd_getfd", handle, handle, 0))
        finally:
            os.close(handle)
    except OSError as error:
        return str(error.strerror)
    return None


def drop_privileges() -> None:
    """For good: not even root gets a capability back by starting a program."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for capability in range(64):
        try:
            call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
        except OSError:  # past the last one, or not privileged to begin with
            break
    call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), bytes(24))
