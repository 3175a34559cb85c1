"""What a request must pass, and what every answer tells the browser."""

import anyio
from starlette.requests import ClientDisconnect, Request

from agentd.http.addresses import is_loopback, split_authority

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, browsers may send "Origin: null"
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_source(request: Request, public_url: str | None) -> None:
    """A rebound name shows in Host. Any other page shows in Origin, one on another port of localhost too."""
    authority = request.headers.get("host", "").lower()
    try:
        host, _ = split_authority(authority)
    except ValueError:
        host = ""
    is_public = public_url is not None and host == split_authority(public_url.partition("://")[2])[0]
    if not (is_public or is_loopback(host)):
        raise Refusal(403, "that Host is not served; the operator can name it in console.url")
    own = (public_url, f"http://{authority}" if is_loopback(host) else None)
    if any(origin not in own for origin in request.headers.getlist("origin")):
        raise Refusal(403, "that Origin is not served; the operator can name it in console.url")


async def read_body(request: Request, most: int, timeout: float) -> bytes:
    too_large, body = Refusal(413, f"the request is over {most:,} bytes"), bytearray()
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    try:
        with anyio.fail_after(timeout):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except TimeoutError:
        raise Refusal(408, f"the request took over {timeout:g} s") from None
    except ClientDisconnect:
        raise Refusal(400, "the request was cut short") from None
    return bytes(body)
