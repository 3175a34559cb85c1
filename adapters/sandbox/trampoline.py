"""A tiny program that takes on a Landlock ruleset, and then becomes the command in its arguments.

Landlock forbids mounting, so only a program inside bubblewrap can apply it. The Python launcher does the
same wherever this cannot, but starting it costs more than all the rest of a command.
"""

import fcntl
import os
import struct

from adapters.sandbox.launcher.kernel import MACHINE, NUMBERS

AVAILABLE = MACHINE == "x86_64" and bool(NUMBERS)
UNCONFINED, UNEXECUTED = 125, 126  # its exit codes. It also makes the errno the length of `failure`

_DUP2, _EXECVE, _EXIT, _FCNTL, _FTRUNCATE = 33, 59, 60, 72, 77
_EAX, _EBX, _ESI, _EDI, _EDX = 0, 3, 6, 7, 2
_SYSCALL = bytes.fromhex("0f05")
_POINT_AT_THE_COMMAND = bytes.fromhex(  # the stack holds argc, the arguments, a null and the variables
    "488b0c24"  # mov rcx, [rsp]
    "488d742410"  # lea rsi, [rsp + 16]
    "488d54cc10"  # lea rdx, [rsp + 16 + 8 * rcx]
    "488b3e"  # mov rdi, [rsi]
)
_SKIP_IF_FAILED = bytes.fromhex("85c0 75")  # test eax, eax; jnz, by the next byte
_ERRNO_TO_ESI = bytes.fromhex("f7d8 89c6")  # neg eax; mov esi, eax
_EBX_TO_EDI = bytes.fromhex("89df")  # mov edi, ebx

_ADDRESS = 0x400000
_FILE, _SEGMENT = struct.Struct("<16sHHIQQQIHHH6x"), struct.Struct("<IIQQQQQQ")
_EXECUTABLE, _X86_64, _LOAD, _STACK, _READ_AND_RUN, _READ_AND_WRITE = 2, 62, 1, 0x6474E551, 5, 6


def write_trampoline(file: int, ruleset: int, failure: int, stdout: int = 1) -> str:
    """Returns its path, for a process that inherits these descriptors. The command gets only `stdout`."""
    spent = {file, ruleset, failure, stdout} - {1}
    become = _set(_EBX, UNEXECUTED) + _POINT_AT_THE_COMMAND + _call(_EXECVE)
    code = b"".join(
        (
            _call(_DUP2, stdout, 1),
            *(_call(_FCNTL, each, fcntl.F_SETFD, fcntl.FD_CLOEXEC) for each in spent),
            _set(_EBX, UNCONFINED) + _call(NUMBERS["landlock_restrict_self"], ruleset, 0),
            _SKIP_IF_FAILED + bytes([len(become)]) + become,
            _ERRNO_TO_ESI + _call(_FTRUNCATE, failure),
            _EBX_TO_EDI + _call(_EXIT),
        )
    )
    os.write(file, _elf(code))
    return f"/proc/self/fd/{file}"


def _set(register: int, value: int) -> bytes:
    return struct.pack("<BI", 0xB8 + register, value)


def _call(number: int, *arguments: int) -> bytes:
    """The arguments that are left out are already in their registers."""
    return b"".join(map(_set, (_EAX, _EDI, _ESI, _EDX), (number, *arguments))) + _SYSCALL


def _elf(code: bytes) -> bytes:
    """Static, so no variable such as LD_PRELOAD can run anything before it."""
    start = _FILE.size + 2 * _SEGMENT.size
    size, identity = start + len(code), b"\x7fELF\2\1\1"  # 64 bits, little-endian, version 1
    tables = (_FILE.size, 0, 0, _FILE.size, _SEGMENT.size, 2)  # two segments, and no sections
    return (
        _FILE.pack(identity, _EXECUTABLE, _X86_64, 1, _ADDRESS + start, *tables)
        + _SEGMENT.pack(_LOAD, _READ_AND_RUN, 0, _ADDRESS, _ADDRESS, size, size, 4096)
        + _SEGMENT.pack(_STACK, _READ_AND_WRITE, 0, 0, 0, 0, 0, 16)
        + code
    )
