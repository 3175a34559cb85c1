"""Listening addresses."""

import ipaddress
import re
import socket

from ports.errors import UsageError

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::([0-9]{1,5}))?")


def split_authority(text: str) -> tuple[str, int | None]:
    """The host, in lower case and without brackets, and the port. Raises ValueError."""
    match = _AUTHORITY.fullmatch(text.lower())
    if match is None or int(match[3] or 0) > 65535:
        raise ValueError("should be a host and a port, like 127.0.0.1:8088 or [::1]:8088")
    return match[1] or match[2], int(match[3]) if match[3] else None


def split_listen(text: str) -> tuple[str, int]:
    host, port = split_authority(text)
    if port is None:
        raise ValueError("should end with a port, like 127.0.0.1:8088")
    return host, port


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost"


def bound(listen: str) -> socket.socket:
    """Raises UsageError."""
    try:
        host, port = split_listen(listen)
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except ValueError as error:
        raise UsageError(f"{listen!r} {error}") from None
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise UsageError(f"cannot serve HTTP on {listen}: {reason}; free it, or choose another") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
