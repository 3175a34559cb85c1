"""What the transports offer, whichever SDK is underneath."""

from collections.abc import AsyncIterable, Mapping
from typing import TYPE_CHECKING, Protocol

from adapters.models.classify import classify, decode_error
from adapters.models.provider import Provider
from adapters.models.transcript import Body
from ports.model import ModelError

if TYPE_CHECKING:
    from aiohttp import ClientResponse

_MAX_ERROR_BYTES = 64 * 2**10


class Transport(Protocol):
    async def post(self, model: str, body: Body, headers: Mapping[str, str]) -> "ClientResponse":
        """The response, unread and whatever its status. `headers` are for this request alone.

        Raises Disconnected. Releasing a response that was read to its end leaves its connection in the pool.
        """

    async def aclose(self) -> None: ...


class Disconnected(Exception):
    """The connection could not be made, or broke."""

    def __init__(self, error: BaseException) -> None:
        cause = error
        while cause.__cause__ is not None and not isinstance(cause, OSError):
            cause = cause.__cause__
        super().__init__(str(cause) or type(cause).__name__)


async def refusal(status: int, headers: Mapping[str, str], chunks: AsyncIterable[bytes]) -> ModelError:
    """The error that a response stands for. The SDKs would read its body without a bound."""
    body = bytearray()
    try:
        async for chunk in chunks:
            body += chunk
            if len(body) > _MAX_ERROR_BYTES:
                break
    except Exception:  # the status still says what happened
        pass
    return classify(status, decode_error(bytes(body)), headers)


def request_headers(provider: Provider, usual_key_headers: Mapping[str, str]) -> dict[str, str]:
    """With lower-case names."""
    headers = {
        "content-type": "application/json",
        "accept": "text/event-stream",
        "accept-encoding": "identity",
    }
    if provider.key:
        special = provider.settings.api_key_header
        headers |= {special.lower(): provider.key} if special else usual_key_headers
    return headers | {name.lower(): value for name, value in provider.settings.headers.items()}
