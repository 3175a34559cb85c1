"""The proxy and the certificates for a provider, from the standard variables."""

import ssl
from urllib.parse import urlsplit

from adapters.common.proxies import proxy_for
from adapters.models.provider import Provider
from ports.errors import UsageError
from ports.model import ModelError


def proxy_url(provider: Provider) -> str | None:
    try:
        return proxy_for(provider.base_url, provider.environ)
    except UsageError as error:
        raise ModelError("bad_request", str(error)) from None


def ssl_context(provider: Provider) -> ssl.SSLContext:
    """Reads files, so call it from a worker thread."""
    if urlsplit(provider.base_url).scheme == "http" and not (proxy_url(provider) or "").startswith("https"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, so it need not load the roots
    file, directory = (provider.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    try:
        return ssl.create_default_context(cafile=file, capath=directory)
    except OSError as error:
        raise ModelError("bad_request", f"cannot load certificates ({error}); check SSL_CERT_FILE") from None
