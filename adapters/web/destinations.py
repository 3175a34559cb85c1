"""Which hosts and addresses the `[web]` table allows. No I/O."""

from ipaddress import ip_address, ip_network

from msgspec import Struct

from adapters.common.addresses import is_public
from adapters.web.urls import Url, normal_host
from ports.errors import UsageError
from ports.web import HOST_PATTERN, WebSettings

# These can pass for public, but lead to a translator or to a cloud's own services.
_NOT_PUBLIC = tuple(map(ip_network, ("64:ff9b::/96", "192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")))


class _Entry(Struct, frozen=True):
    host: str
    below: bool
    port: int | None

    def covers(self, host: str, port: int) -> bool:
        matches = host.endswith(f".{self.host}") if self.below else host == self.host
        return matches and self.port in (None, port)


class Destinations:
    def __init__(self, settings: WebSettings) -> None:
        """Raises UsageError."""
        self.restricted = settings.allowed_domains is not None
        self._allowed = [_entry(each, "allowed_domains") for each in settings.allowed_domains or ()]
        self._private = [_entry(each, "private_hosts") for each in settings.private_hosts if "/" not in each]
        self._networks = [ip_network(each) for each in settings.private_hosts if "/" in each]

    def lists(self, url: Url) -> bool:
        return any(entry.covers(url.host, url.port) for entry in self._allowed)

    def admits(self, url: Url, address: str) -> bool:
        """Whether the URL may lead here. An allowed domain is not enough: its DNS could point anywhere."""
        parsed = ip_address(address)
        if is_public(parsed) and not any(parsed in network for network in _NOT_PUBLIC):
            return True
        if url.host == "localhost" and parsed.is_loopback and self.lists(url):
            return True
        return (
            any(entry.covers(str(parsed), url.port) for entry in (*self._allowed, *self._private))
            or any(entry.covers(url.host, url.port) for entry in self._private)
            or any(parsed in network for network in self._networks)
        )


def _entry(text: str, key: str) -> _Entry:
    try:
        if not (found := HOST_PATTERN.fullmatch(text)):
            raise ValueError
        host = normal_host(found["six"] or found["name"])
    except ValueError:
        raise UsageError(f"web.{key} lists {text!r}, which is not a valid host") from None
    return _Entry(host, bool(found["below"]), int(found["port"]) if found["port"] else None)
