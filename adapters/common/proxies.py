"""Which requests never go through the proxy that the environment names."""

import ipaddress
from urllib.parse import urlsplit


def bypasses_proxy(url: str) -> bool:
    """Those to this machine: a proxy would read them, and then reach its own loopback."""
    host = (urlsplit(url).hostname or "").removesuffix(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
