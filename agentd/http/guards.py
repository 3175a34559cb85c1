"""What a request must pass before anything of it is parsed."""

import hashlib
import hmac

import anyio
from starlette.requests import ClientDisconnect, Request

from agentd.http.addresses import as_address, is_loopback, split_authority
from agentd.http.options import HostOptions
from agentd.http.wire import MAX_BODY, Refusal


def check_source(request: Request, options: HostOptions, *, on_loopback: bool) -> None:
    """Keeps web pages out: a rebound name shows in Host, and any other page in Origin."""
    try:
        host, _ = split_authority(request.headers.get("host", ""))
    except ValueError:
        host = ""
    is_own = is_loopback(host) or (as_address(host) is not None and not on_loopback)
    if not is_own and host not in map(str.lower, options.allowed_hosts):
        raise Refusal("FORBIDDEN", "that Host is not served; the operator can add it to allowed_hosts")
    allowed = {origin.lower().rstrip("/") for origin in options.allowed_origins}
    if any(origin.lower() not in allowed for origin in request.headers.getlist("origin")):
        raise Refusal("FORBIDDEN", "that Origin is not served; the operator can add it to allowed_origins")


def check_token(request: Request, options: HostOptions) -> None:
    if options.token is None:
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    # Digests, so that the time does not tell the token's length either.
    digests = (hashlib.sha256(token.encode()).digest() for token in (given.strip(" "), options.token))
    if not hmac.compare_digest(*digests) or scheme.lower() != "bearer":
        raise Refusal("UNAUTHORIZED", "send the host's token, as Authorization: Bearer TOKEN")


async def read_body(request: Request, options: HostOptions) -> bytes:
    too_large, body = Refusal("INVALID_JSON", "the body is over 2 MiB"), bytearray()
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    try:
        with anyio.fail_after(options.io_timeout):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    raise too_large
    except TimeoutError:
        raise Refusal("REQUEST_TIMEOUT", f"the body took over {options.io_timeout:g} s") from None
    except ClientDisconnect:
        raise Refusal("INVALID_JSON", "the body was cut short") from None
    return bytes(body)
