"""Which destinations a `[sandbox] network` list allows. No I/O."""

import ipaddress
import re
from collections.abc import Iterable
from ipaddress import IPv6Address

from adapters.common.addresses import is_public

_WEB_PORTS = (80, 443)
_AUTHORITY = re.compile(
    r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*)\.?)"
    r"(?::(?P<port>[0-9]{1,5}))?"
)


def split_authority(text: str) -> tuple[str, int | None]:
    """The host, in one spelling, and the port. Raises ValueError."""
    found = _AUTHORITY.fullmatch(text.lower()) if text.isascii() else None
    port = int(found["port"]) if found and found["port"] else None
    if not found or (port is not None and not 0 < port < 65536):
        raise ValueError(text)
    return str(IPv6Address(found["six"])) if found["six"] else found["name"], port


class Domains:
    def __init__(self, entries: Iterable[str]) -> None:
        self._exact: set[tuple[str, int]] = set()
        self._below: set[tuple[str, int]] = set()
        for entry in entries:
            try:
                host, port = split_authority(entry.removeprefix("*."))
            except ValueError:
                raise OSError(
                    f"`[sandbox] network` lists {entry!r}, which is not a domain; "
                    "write it as example.com, *.example.com or example.com:8443"
                ) from None
            kind = self._below if entry.startswith("*.") else self._exact
            kind.update((host, number) for number in ((port,) if port else _WEB_PORTS))

    def lists(self, host: str, port: int) -> bool:
        below = any(port == number and host.endswith(f".{parent}") for parent, number in self._below)
        return below or (host, port) in self._exact

    def lists_loopback(self) -> bool:
        return any(host in ("localhost", "127.0.0.1", "::1") for host, _ in self._exact)

    def admits(self, address: str, port: int) -> bool:
        """Whether a listed name may lead here. Whoever runs its DNS could point it at the host's network."""
        parsed = ipaddress.ip_address(address)
        named = (str(parsed), port) in self._exact
        return named or is_public(parsed) or (parsed.is_loopback and ("localhost", port) in self._exact)
