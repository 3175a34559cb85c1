"""The pattern of a `web_fetch(...)` rule. No I/O."""

import ipaddress
import re
import socket
import unicodedata
from contextlib import suppress
from urllib.parse import urlsplit

_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_LONGEST = 255


class HostPattern:
    """One host, on any port. With `*.` before it, every name below it instead."""

    def __init__(self, text: str) -> None:
        self._below = text.startswith("*.")
        self._host = canonical_host(text.removeprefix("*."))
        if self._host is None:
            raise ValueError("write a host as example.org or *.example.org, with no scheme, port or path")

    def covers(self, host: str) -> bool:
        """`host` is canonical."""
        return host.endswith(f".{self._host}") if self._below else host == self._host

    def covers_example(self, example: str) -> bool:
        """An example is a host or a URL."""
        with suppress(ValueError):
            host = canonical_host(example) or canonical_host(urlsplit(example).hostname or "")
            return host is not None and self.covers(host)
        return False


def canonical_host(text: str) -> str | None:
    """One spelling for each host, so that no other slips past a rule. None if it is no host."""
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).lower().replace("\u3002", ".").removesuffix(".")
    with suppress(ValueError):
        address = ipaddress.IPv6Address(text.removeprefix("[").removesuffix("]"))
        return str(address.ipv4_mapped or address)
    labels = (one if one.isascii() else f"xn--{one.encode('punycode').decode()}" for one in text.split("."))
    if not _NAME.fullmatch(name := ".".join(labels)):
        return None
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(name))  # a resolver takes 0x7f.1 for 127.0.0.1
    return name
