"""The proxy and the certificates for a provider, from the standard variables."""

import ssl
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from adapters.common.proxies import is_loopback
from adapters.models.provider import Provider
from ports.model import ModelError


def proxy_url(provider: Provider) -> str | None:
    def variable(name: str) -> str:
        return provider.environ.get(name, provider.environ.get(name.upper(), "")).strip()

    address = urlsplit(provider.base_url)
    name = f"{address.scheme}_proxy" if variable(f"{address.scheme}_proxy") else "all_proxy"
    proxy = variable(name)
    if not proxy or is_loopback(provider.host):
        return None
    if proxy_bypass_environment(address.netloc, {"no": variable("no_proxy")}):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        parts = urlsplit(proxy)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return proxy
    except ValueError:
        pass
    raise ModelError(
        "bad_request",
        f"{name.upper()} is not an http or https URL; correct it, or list {provider.host} in NO_PROXY",
    )


def ssl_context(provider: Provider) -> ssl.SSLContext:
    """Reads files, so call it from a worker thread."""
    if urlsplit(provider.base_url).scheme == "http" and not (proxy_url(provider) or "").startswith("https"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, so it need not load the roots
    file, directory = (provider.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    try:
        return ssl.create_default_context(cafile=file, capath=directory)
    except OSError as error:
        raise ModelError("bad_request", f"cannot load certificates ({error}); check SSL_CERT_FILE") from None
