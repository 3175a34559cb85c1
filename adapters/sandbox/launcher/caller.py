"""A thread of the command that waits in a system call for the broker's answer."""

import _socket
import errno
import os
import struct

from adapters.sandbox.launcher.kernel import call

_AT_FDCWD = -100
_STILL_WAITING = 0x80082102  # SECCOMP_IOCTL_NOTIF_ID_VALID, as every kernel accepts it
_PATH_MAX = 4096


def as_int(word: int) -> int:
    """A register, as the C int that the kernel would see."""
    return (word + 2**31) % 2**32 - 2**31


def lies_in(file: str, trees: list[str]) -> bool:
    path = os.readlink(file)
    inside = any(f"{path}/".startswith(f"{tree.rstrip('/')}/") for tree in trees)
    # In a detached copy of a mount, a file can show a path that is not its own.
    return inside and os.path.samestat(os.stat(file), os.lstat(path))


def require(allowed: bool) -> None:
    if not allowed:
        raise OSError(errno.EACCES, "")


class Caller:
    """Whatever it opens stays open until `close`."""

    def __init__(self, requests: int, request: int, thread: int) -> None:
        self._requests, self._request = requests, request
        self._proc = f"/proc/{thread}"
        self._opened: list[int] = []
        self._sockets: list[_socket.socket] = []

    def close(self) -> None:
        for borrowed in self._sockets:
            borrowed.detach()
        for descriptor in self._opened:
            os.close(descriptor)

    def read(self, address: int, size: int) -> bytes:
        if len(data := self._peek(address, size)) < size:
            raise OSError(errno.EFAULT, "")
        return data

    def string(self, address: int) -> bytes:
        text, ended, _ = self._peek(address, _PATH_MAX).partition(b"\0")
        if not ended:
            raise OSError(errno.ENAMETOOLONG, "")
        return text

    def pin(self, path: str, directory: int = _AT_FDCWD, follow: bool = True) -> str:
        """A name for the file that the caller means, which stays that file whatever is renamed."""
        for own in ("/proc/self/", "/proc/thread-self/"):
            if path.startswith(own):
                path = f"{self._proc}/{path.removeprefix(own)}"
        start = f"{self._proc}/cwd" if directory == _AT_FDCWD else f"{self._proc}/fd/{directory}"
        flags = os.O_PATH if follow or not path else os.O_PATH | os.O_NOFOLLOW
        return f"/proc/self/fd/{self._keep(os.open(os.path.join(start, path) if path else start, flags))}"

    def borrow(self, descriptor: int) -> int:
        with open(f"{self._proc}/status", "rb") as status:
            process = int(status.read().partition(b"\nTgid:")[2].split()[0])
        return self._keep(call("pidfd_getfd", self._keep(call("pidfd_open", process, 0)), descriptor, 0))

    def borrow_socket(self, descriptor: int) -> _socket.socket:
        self._sockets.append(_socket.socket(fileno=self.borrow(descriptor)))
        return self._sockets[-1]

    def _peek(self, address: int, size: int) -> bytes:
        memory = self._keep(os.open(f"{self._proc}/mem", os.O_RDONLY))
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise OSError(errno.EFAULT, "") from None

    def _keep(self, descriptor: int) -> int:
        self._opened.append(descriptor)
        # Had the caller died, its pid could by now be a stranger's.
        call("ioctl", self._requests, _STILL_WAITING, struct.pack("=Q", self._request))
        return descriptor
