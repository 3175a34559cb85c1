"""URLs in one spelling, so that the host which the gate judges is the host that is asked. No I/O."""

import re
import socket
from ipaddress import IPv6Address
from urllib.parse import quote, urljoin, urlsplit

from msgspec import Struct

from ports.tools import ToolError

MAX_URL_CHARACTERS = 8000
_PORTS = {"http": 80, "https": 443}
_AUTHORITY = re.compile(r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<name>[^:\[\]]+))(?::(?P<port>[0-9]{0,5}))?")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_UNESCAPED = "%/?:@!$&'()*+,;=[]"


class Url(Struct, frozen=True):
    scheme: str
    host: str  # an IPv6 address has no brackets
    port: int
    target: str  # path and query, escaped

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{host}{port}{self.target}"


def parse_url(text: str, base: Url | None = None) -> Url:
    """Raises ToolError, which never repeats the URL: it may hold a password."""
    text = text.strip()
    if len(text) > MAX_URL_CHARACTERS or _CONTROL.search(text):
        raise ToolError(f"A URL must be one line of at most {MAX_URL_CHARACTERS} characters.")
    try:
        parts = urlsplit(urljoin(str(base), text) if base else text)
        if parts.scheme not in _PORTS:
            raise ToolError("The URL must start with http:// or https://.")
        if "@" in parts.netloc:
            raise ToolError("The URL must not hold a user name or password.")
        if not (found := _AUTHORITY.fullmatch(parts.netloc)):
            raise ValueError
        host, port = normal_host(found["six"] or found["name"]), int(found["port"] or _PORTS[parts.scheme])
        if not 0 < port < 65536:
            raise ValueError
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return Url(parts.scheme, host, port, quote(target, _UNESCAPED, errors="surrogateescape"))
    except ValueError:
        raise ToolError("The URL has no valid host and port.") from None


def normal_host(host: str) -> str:
    """Lower case, IDNA, no final dot, and an address in its canonical form. Raises ValueError."""
    if ":" in host:
        return str(IPv6Address(host))
    if not host.isascii():
        import idna

        host = idna.encode(host, uts46=True).decode()
    host = host.lower().removesuffix(".")
    if len(host) > 253 or not _NAME.fullmatch(host):
        raise ValueError(host)
    if not _NUMBER.fullmatch(host.rpartition(".")[2]):
        return host
    try:
        return socket.inet_ntoa(socket.inet_aton(host))  # 0x7f.1 and 2130706433 are addresses too
    except OSError:
        raise ValueError(host) from None
