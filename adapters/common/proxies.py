"""Which requests go through the proxy that the environment names."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from ports.errors import UsageError


def proxy_for(url: str, environ: Mapping[str, str]) -> str | None:
    """In place of aiohttp's `trust_env`, which also sends ~/.netrc's passwords. Raises UsageError."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]  # slow to import

    def variable(name: str) -> str:
        return environ.get(name, environ.get(name.upper(), "")).strip()

    address = urlsplit(url)
    name = f"{address.scheme}_proxy" if variable(f"{address.scheme}_proxy") else "all_proxy"
    proxy = variable(name)
    if not proxy or bypasses_proxy(url):
        return None
    if proxy_bypass_environment(address.netloc.rpartition("@")[2], {"no": variable("no_proxy")}):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        parts = urlsplit(proxy)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return proxy
    except ValueError:
        pass
    raise UsageError(
        f"{name.upper()} is not an http or https URL; correct it, or list {address.hostname} in NO_PROXY"
    )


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
