"""The HTTP client that the SDK gets. It reaches one origin, and reads only so much."""

import ssl
from collections.abc import Mapping

import httpx2

from adapters.a2a.report import PeerError
from adapters.common.bounded_body import BoundedBody
from adapters.common.proxies import bypasses_proxy

MOST_BYTES = 4 * 2**20
_CONNECT_SECONDS = 10


def same_origin(url: str, other: str) -> bool:
    try:
        one, two = httpx2.URL(url), httpx2.URL(other)
    except httpx2.InvalidURL:
        return False
    return (one.scheme, one.host, one.port, one.userinfo) == (two.scheme, two.host, two.port, two.userinfo)


def fenced_client(url: str, headers: Mapping[str, str], roots: ssl.SSLContext) -> httpx2.AsyncClient:
    async def check_request(request: httpx2.Request) -> None:
        if not same_origin(str(request.url), url):
            raise PeerError("it asked for a request to another origin", unsent=True)
        request.headers.update(headers)

    return httpx2.AsyncClient(
        headers={"accept-encoding": "identity"},
        verify=roots,
        trust_env=not bypasses_proxy(url),
        follow_redirects=False,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),  # the caller bounds the whole exchange
        event_hooks={"request": [check_request], "response": [_check_response]},
    )


async def _check_response(response: httpx2.Response) -> None:
    status = response.status_code
    if 300 <= status < 400:
        raise PeerError(f"it answered with a redirect (HTTP {status}), which is not followed")
    if status in (401, 403):
        raise PeerError(f"it refused agentd's credentials (HTTP {status}); check its token_env", unsent=True)
    if response.headers.get("content-encoding", "identity") != "identity":  # it could unpack to any size
        raise PeerError("it compressed its answer, though asked not to")
    too_long = PeerError(f"its answer is larger than {MOST_BYTES // 2**20} MiB")
    response.stream = BoundedBody(response, MOST_BYTES, too_long)
