"""System call filters, as classic BPF."""

import errno
import os
import socket
import struct
from functools import cache
from typing import Literal

from adapters.sandbox.launcher.broker import FILE_CALLS
from adapters.sandbox.launcher.kernel import MACHINE, numbers_on
from adapters.sandbox.launcher.rules import ABI_TRUNCATE, ABI_UNIX
from adapters.sandbox.launcher.sockets import SOCKET_CALLS

Network = Literal["off", "on", "proxy"]

_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_FIRST_X32_CALL = 0x40000000
_FIRST_UNREVIEWED_CALL = 463  # setxattrat. It and those after it may change files in new ways
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_SOCKET_TYPE = 0xF
_SET_FILE_FLAGS = (0x40086602, 0x401C5820, 0x40806685)  # chattr's two ioctls, and enabling fs-verity
_SYSTEM_V_AND_QUEUES = (
    "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink"
).split()


def _op(code: int, operand: int, skip_unless: int = 0) -> bytes:
    return struct.pack("=HBBI", code, 0, skip_unless, operand)


_ALLOW, _ASK_BROKER, _KILL = (_op(_RETURN, action) for action in (0x7FFF0000, 0x7FC00000, 0x80000000))
_REFUSE, _ABSENT = (_op(_RETURN, 0x50000 | code) for code in (errno.EACCES, errno.ENOSYS))
# io_uring makes sockets out of a filter's sight. Keyrings hold credentials.
_ALWAYS = dict.fromkeys(("io_uring_setup", "add_key", "request_key", "keyctl"), _ABSENT)
_ORDINARY_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
_IGNORE, _NO_SUCH_OPTION = (_op(_RETURN, 0x50000 | code) for code in (0, errno.ENOPROTOOPT))
# Each would let a connection end elsewhere than at the listener that the broker has checked.
_SOCKET_OPTIONS = (
    (socket.SOL_SOCKET, (socket.SO_REUSEPORT,), _IGNORE),  # many servers set it without needing it
    (socket.SOL_SOCKET, (socket.SO_BINDTODEVICE, 62), _REFUSE),  # and SO_BINDTOIFINDEX
    (socket.IPPROTO_IP, (socket.IP_OPTIONS,), _REFUSE),  # source routes
    (socket.IPPROTO_IPV6, (6, 57), _REFUSE),  # the same: IPV6_2292PKTOPTIONS and IPV6_RTHDR
    (socket.IPPROTO_TCP, (30,), _NO_SUCH_OPTION),  # TCP_FASTOPEN_CONNECT, which connects later
)


def _when(argument: int, values: tuple[int, ...], then: bytes, mask: int = 0xFFFFFFFF) -> bytes:
    """Do `then` if the low half of the argument, masked, is one of the values."""
    load = _op(_LOAD, 16 + 8 * argument) + _op(_AND, mask)
    return b"".join(load + _op(_IF_EQUAL, value, len(then) // 8) + then for value in values)


def _program(rules: dict[str, bytes], first_absent: int) -> bytes:
    numbers = numbers_on(MACHINE)
    # A foreign ABI numbers its calls differently, and would pass every rule.
    program = _op(_LOAD, 4) + struct.pack("=HBBI", _IF_EQUAL, 1, 0, _AUDIT_ARCH[MACHINE]) + _KILL
    program += _op(_LOAD, 0) + _op(_IF_AT_LEAST, first_absent, 1) + _ABSENT
    for name, rule in rules.items():
        if name in numbers:
            program += _op(_IF_EQUAL, numbers[name], len(rule) // 8 + 1) + rule + _ALLOW
    return program + _ALLOW


@cache
def bubblewrap_filter() -> bytes:
    """A network namespace does not hold every family: vsock, for one, leads to the hypervisor."""
    families = _when(0, (socket.AF_UNIX, *_ORDINARY_FAMILIES), _ALLOW) + _REFUSE
    return _program({**_ALWAYS, "socket": families}, _FIRST_X32_CALL)


@cache
def landlock_filter(abi: int, network: Network, loopback: bool = False) -> bytes:
    rules = {
        **_ALWAYS,
        **dict.fromkeys(_SYSTEM_V_AND_QUEUES, _ABSENT),  # shared with the host, for want of a namespace
        **dict.fromkeys(("utime", "utimes", "futimesat"), _ABSENT),  # C libraries use utimensat
        **dict.fromkeys(FILE_CALLS, _ASK_BROKER),
        **_socket_rules(abi, network, loopback),
        "ioctl": _when(1, _SET_FILE_FLAGS, _REFUSE),
        "prlimit64": _when(0, (0,), _ALLOW) + _REFUSE,  # another process's limits could be the daemon's
    }
    if abi >= ABI_TRUNCATE:
        del rules["truncate"]
    else:
        # O_TRUNC empties a file even when it is not opened for writing.
        unwritten, mask = (os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE), os.O_TRUNC | os.O_ACCMODE
        rules["open"] = _when(1, unwritten, _REFUSE, mask)
        rules["openat"] = _when(2, unwritten, _REFUSE, mask)
        rules["openat2"] = _ABSENT
    return _program(rules, _FIRST_UNREVIEWED_CALL)


def _socket_rules(abi: int, network: Network, loopback: bool) -> dict[str, bytes]:
    # A datagram socket can send to any address without connecting, even if it was made as one of a pair.
    streams = _when(1, (socket.SOCK_STREAM, socket.SOCK_SEQPACKET), _ALLOW, _SOCKET_TYPE)
    unix = _when(0, (socket.AF_UNIX,), _ALLOW if abi >= ABI_UNIX else streams)
    rules = {"socketpair": unix + _REFUSE, "socket": unix + _REFUSE}
    if network == "on":
        rules["socket"] = (unix if abi >= ABI_UNIX else b"") + _when(0, _ORDINARY_FAMILIES, _ALLOW) + _REFUSE
    elif network == "proxy" or abi < ABI_UNIX:
        rules |= dict.fromkeys(("connect", "listen"), _ASK_BROKER)
    if loopback:
        rules |= dict.fromkeys(SOCKET_CALLS, _ASK_BROKER)
        rules["setsockopt"] = b"".join(
            _when(1, (level,), _when(2, options, verdict)) for level, options, verdict in _SOCKET_OPTIONS
        )
    if network == "proxy" or loopback:
        families = (socket.AF_INET, socket.AF_INET6) if loopback else (socket.AF_INET,)
        tcp = _when(1, (socket.SOCK_STREAM,), _when(2, (0, socket.IPPROTO_TCP), _ALLOW), _SOCKET_TYPE)
        rules["socket"] = unix + _when(0, families, tcp) + _REFUSE
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # Fast Open connects too
            rules[name] = _when(flags, (socket.MSG_FASTOPEN,), _REFUSE, socket.MSG_FASTOPEN)
    return rules
