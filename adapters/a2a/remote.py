"""Requests to one remote agent, through the A2A SDK. Each makes one attempt, and raises PeerError."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import httpx2
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.utils import errors
from a2a.utils.constants import TransportProtocol
from anyio import to_thread

from adapters.a2a.fence import fenced_client, same_origin
from adapters.a2a.reading import read_card, read_reply, read_task
from adapters.a2a.report import PeerError, Report
from adapters.common.sdk_logs import allow_hushing, hushed
from ports.peers import PeerSettings

_BINDINGS: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON]
_CARD_SECONDS = 300
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout)
_REFUSALS = (
    errors.ContentTypeNotSupportedError,
    errors.ExtensionSupportRequiredError,
    errors.InvalidParamsError,
    errors.InvalidRequestError,
    errors.MethodNotFoundError,
    errors.UnsupportedOperationError,
    errors.VersionNotSupportedError,
)

allow_hushing("a2a", "httpx2")


class Remote:
    def __init__(self, settings: PeerSettings, token: str | None) -> None:
        self._settings, self._token = settings, token
        self._roots: ssl.SSLContext | None = None
        self._card: types.AgentCard | None = None
        self._card_expires = 0.0

    async def card(self, traceparent: str | None) -> str:
        self._card = None
        return self._hidden(read_card(await self._current_card(traceparent)))

    async def send(self, text: str, message_id: str, to: Report | None, traceparent: str | None) -> Report:
        """It answers `to` if that task has not ended, and otherwise only shares its context."""
        message = types.Message(
            message_id=message_id, role=types.Role.ROLE_USER, parts=[types.Part(text=text)]
        )
        if to:
            message.context_id, message.task_id = to.context_id, "" if to.has_ended else to.remote_id
        wishes = types.SendMessageConfiguration(return_immediately=True, history_length=1)
        async with self._client(traceparent) as client:
            request = types.SendMessageRequest(message=message, configuration=wishes)
            [answer] = [each async for each in client.send_message(request)]
            report = read_task(answer.task) if answer.HasField("task") else read_reply(answer.message)
        return replace(report, text=self._hidden(report.text))

    async def look_up(self, remote_id: str, traceparent: str | None = None) -> Report:
        async with self._client(traceparent) as client:
            report = read_task(await client.get_task(types.GetTaskRequest(id=remote_id, history_length=1)))
        return replace(report, text=self._hidden(report.text), remote_id=remote_id)

    async def cancel(self, remote_id: str) -> Report:
        try:
            async with self._client(None) as client:
                report = read_task(await client.cancel_task(types.CancelTaskRequest(id=remote_id)))
        except PeerError as error:
            if not error.unsent or error.gone:
                raise
            return await self.look_up(remote_id)  # it may have ended meanwhile
        return replace(report, text=self._hidden(report.text))

    @asynccontextmanager
    async def _client(self, traceparent: str | None) -> AsyncIterator[Client]:
        card = await self._current_card(traceparent)
        if not card.supported_interfaces:
            self._card = None
            problem = "its card names no JSON-RPC or HTTP+JSON endpoint at the origin of its configured url"
            raise PeerError(problem, unsent=True)
        async with self._exchange(traceparent) as http:
            config = ClientConfig(streaming=False, httpx_client=http, supported_protocol_bindings=_BINDINGS)
            yield ClientFactory(config).create(card)

    async def _current_card(self, traceparent: str | None) -> types.AgentCard:
        """Less the endpoints that the operator did not configure, which must get neither token nor task."""
        if self._card and anyio.current_time() < self._card_expires:
            return self._card
        url = self._settings.url
        base, _, name = url.rpartition("/")
        try:
            async with self._exchange(traceparent) as http:
                resolver = A2ACardResolver(http, *((base, name) if name.endswith(".json") else (url,)))
                card = await resolver.get_agent_card()
        except PeerError as error:
            raise PeerError(f"its card could not be read: {error}", error.said, unsent=True) from None
        usable = [
            each
            for each in card.supported_interfaces
            if each.protocol_binding in _BINDINGS and same_origin(each.url, url)
        ]
        del card.supported_interfaces[:]
        card.supported_interfaces.extend(usable)
        self._card, self._card_expires = card, anyio.current_time() + _CARD_SECONDS
        return card

    @asynccontextmanager
    async def _exchange(self, traceparent: str | None) -> AsyncIterator[httpx2.AsyncClient]:
        settings, headers = self._settings, {"traceparent": traceparent} if traceparent else {}
        if self._token and settings.token_header:
            headers[settings.token_header] = self._token
        elif self._token:
            headers["authorization"] = f"Bearer {self._token}"
        try:
            if self._roots is None:
                self._roots = await to_thread.run_sync(ssl.create_default_context)
            async with fenced_client(settings.url, headers, self._roots) as http:
                with anyio.fail_after(settings.request_timeout), hushed():
                    yield http
        except PeerError:
            raise
        except Exception as error:  # a malformed answer can raise anything in the SDK
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> PeerError:
        said, cause = self._hidden(str(error)), error.__cause__
        if isinstance(error, TimeoutError):
            return PeerError(f"it did not answer within {self._settings.request_timeout:g} s")
        if isinstance(cause, _NEVER_LEFT):
            return PeerError("it could not be reached", self._hidden(str(cause)), unsent=True)
        if isinstance(error, errors.TaskNotFoundError):
            return PeerError("it does not know that task", unsent=True, gone=True)
        if isinstance(error, (*_REFUSALS, errors.TaskNotCancelableError)):
            return PeerError("it refused the request", said, unsent=True)
        self._card = None  # its endpoint may have moved
        if isinstance(cause, httpx2.HTTPStatusError):
            return PeerError(f"it answered with HTTP {cause.response.status_code}")
        return PeerError("the request failed", said)

    def _hidden(self, text: str) -> str:
        return text.replace(self._token, "[token]") if self._token else text
