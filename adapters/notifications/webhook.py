"""A POST, signed as the Standard Webhooks specification says."""

import base64
import hmac
import os
from dataclasses import dataclass, field

import aiohttp
import anyio

from adapters.common.proxies import proxy_for
from adapters.notifications.sending import Failure
from ports.errors import UsageError

_ABOUT_THE_MESSAGE = (400, 413, 415, 422)


def signature(key: bytes, message_id: str, timestamp: int, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


@dataclass(frozen=True, slots=True)
class Webhook:
    url: str = field(repr=False)
    key: bytes | None = field(repr=False)
    timeout: float

    async def send(self, message_id: str, body: bytes, now: float) -> Failure | None:
        headers = {
            "content-type": "application/json",
            "user-agent": "agentd",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now)),
        }
        if self.key:
            headers["webhook-signature"] = signature(self.key, message_id, int(now), body)
        # The library's own messages are never passed on: they quote the URL, which may be a secret.
        try:
            with anyio.fail_after(self.timeout):
                return await self._post(headers, body)
        except UsageError:  # its message names the host
            return Failure("the proxy variable is not an http or https URL; correct it, or use NO_PROXY")
        except TimeoutError:
            return Failure(f"no answer within {self.timeout:g} s")
        except aiohttp.ClientSSLError:
            return Failure("the TLS handshake failed, or the certificate was refused")
        except aiohttp.ClientConnectorDNSError:
            return Failure("the host's name cannot be resolved")
        except aiohttp.ClientConnectorError:
            return Failure("cannot connect")
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            return Failure(f"the exchange broke off ({type(error).__name__})")

    async def _post(self, headers: dict[str, str], body: bytes) -> Failure | None:
        async with (
            aiohttp.ClientSession(proxy=proxy_for(self.url, os.environ)) as session,
            session.post(self.url, data=body, headers=headers, allow_redirects=False) as answer,
        ):
            status, wait = answer.status, answer.headers.get("retry-after", "")
        if 200 <= status < 300:
            return None
        return Failure(
            f"HTTP {status}{', and redirects are not followed' if 300 <= status < 400 else ''}",
            refused=status in _ABOUT_THE_MESSAGE,
            retry_after=float(wait) if wait.isascii() and wait.isdigit() else 0,
        )
