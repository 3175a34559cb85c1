"""Which requests never go through the proxy that the environment names."""

import ipaddress
from urllib.parse import urlsplit


def bypasses_proxy(url: str) -> bool:
    """Those to this machine: a proxy would read them, and then reach its own loopback."""
    return is_loopback(urlsplit(url).hostname or "")


def is_loopback(host: str) -> bool:
    """As a destination, so 0.0.0.0 is too."""
    host = host.removesuffix(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
