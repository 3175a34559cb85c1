"""One GET, to addresses that have been judged already. It is slow to import, so that is put off."""

import socket
import ssl
from collections.abc import Sequence

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from adapters.web.response import Response
from adapters.web.urls import Url
from ports.tools import ToolError
from ports.values import well_formed

_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {
    "User-Agent": "agentd",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip, deflate",
}
_MAX_HEADER_BYTES = 32 * 1024  # content security policies are often longer than the default allows


class _Pinned(AbstractResolver):
    """A second lookup could answer differently."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass


async def get(url: Url, addresses: Sequence[str], tls: ssl.SSLContext, most_bytes: int) -> Response:
    """Raises ToolError."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=_Pinned(addresses), use_dns_cache=False, ssl=tls),
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,
        timeout=aiohttp.ClientTimeout(),
        headers=_HEADERS,
        max_field_size=_MAX_HEADER_BYTES,
    )
    try:
        async with session, session.get(URL(str(url), encoded=True), allow_redirects=False) as answer:
            if answer.status in _REDIRECTS and "Location" in answer.headers:
                return Response(url, answer.status, location=answer.headers["Location"])
            media_type = answer.content_type if "Content-Type" in answer.headers else ""
            return Response(url, answer.status, media_type, answer.charset, await _body(answer, most_bytes))
    except aiohttp.ClientConnectorCertificateError as error:
        problem = getattr(error.certificate_error, "verify_message", "it is not valid")
        raise ToolError(f"The certificate of {url.host} was refused: {problem}") from None
    except aiohttp.ClientConnectorError as error:
        raise ToolError(f"Cannot connect to {url.host}, port {url.port}: {error.os_error}") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        problem = " ".join(well_formed(str(error)).split())[:200]
        raise ToolError(f"The answer from {url.host} was broken or incomplete: {problem}") from None


async def _body(answer: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    too_large = ToolError(f"The response is larger than {most_bytes / 10**6:g} MB (web.max_mb).")
    if (answer.content_length or 0) > most_bytes:
        raise too_large
    body = bytearray()
    async for chunk in answer.content.iter_chunked(1 << 16):  # aiohttp inflates only as fast as this reads
        body += chunk
        if len(body) > most_bytes:
            raise too_large
    return bytes(body)
