"""The console's ASGI application: the page, logging in, and the bridge to the protocol.

There is no cookie, since browsers share those between the ports of localhost. A browser holds a key, and
never sends it. It sends a signature of this listener's challenge, which is worth nothing to whoever has the
port between two daemons.
"""

import hmac
import secrets
import socket
from typing import NamedTuple, TypeVar

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agentd.console import bridge
from agentd.console.assets import load_assets
from agentd.console.guards import HEADERS, Refusal, check_source, read_body
from agentd.console.logins import Login, Logins
from agentd.http.guest import hosting
from agentd.rpc.peers import peer_for
from agentd.rpc.protocol import LONGEST_LINE
from agentd.service.service import Service
from ports.errors import Forbidden, StorageError
from ports.values import Value

V = TypeVar("V", bound=Value)

_LONGEST_GREETING = 1024  # bytes that are read from someone who has proved nothing


class _Bounds(NamedTuple):
    max_connections: int = 256
    io_timeout: float = 30


class _Redeeming(Value, frozen=True):
    code: str


class _Hello(Value, frozen=True):
    login_id: str
    nonce: str


class App:
    def __init__(self, service: Service, logins: Logins) -> None:
        """Blocks."""
        self.streams = bridge.Streams()
        self._service, self._logins, self._assets = service, logins, load_assets()
        self._challenge, self._bounds = secrets.token_hex(16), _Bounds()

    async def serve(self, listener: socket.socket) -> None:
        """Until it is cancelled."""
        with listener:
            async with hosting(self, listener, lambda: self._bounds):
                try:
                    await anyio.sleep_forever()
                finally:
                    self.streams.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            check_source(request, self._service.settings.console.url)
            match request.method, scope["path"]:
                case "POST", "/rpc":
                    await self._relay(request, send)
                    return
                case "POST", "/login":
                    response = await self._log_in(request)
                case "POST", "/hello":
                    response = await self._greet(request)
                case "GET" | "HEAD", path if path in self._assets:
                    response = self._asset(request, path)
                case _:
                    raise Refusal(404, "there is no such page")
        except Refusal as refusal:
            response = _json({"error": str(refusal)}, refusal.status)
        except Forbidden as refusal:
            response = _json({"error": str(refusal)}, 401)
        except StorageError as error:
            response = _json({"error": str(error)}, 503)
        await response(scope, receive, send)

    def _asset(self, request: Request, path: str) -> Response:
        asset = self._assets[path]
        headers = {**HEADERS, "Cache-Control": "no-cache", "ETag": asset.etag}
        if request.headers.get("if-none-match") == asset.etag:
            return Response(status_code=304, headers=headers)
        return Response(asset.content, headers=headers, media_type=asset.media_type)

    async def _log_in(self, request: Request) -> Response:
        code, browser = (await self._parsed(request, _Redeeming)).code, request.headers.get("user-agent", "")
        login = await self._logins.redeem(code, browser[:200], self._service.settings.console.login_days)
        if login is None:
            raise Refusal(401, "that link has been used, or has expired")
        return _json({"login_id": login.info.login_id, "key": login.key})

    async def _greet(self, request: Request) -> Response:
        """Proves to the page that this is its daemon, before the page says anything more."""
        hello = await self._parsed(request, _Hello)
        proof = self._login(hello.login_id).signature("daemon", self._challenge, hello.nonce)
        return _json({"challenge": self._challenge, "proof": proof})

    async def _relay(self, request: Request, send: Send) -> None:
        login_id = self._sender(request).info.login_id
        body = await read_body(request, LONGEST_LINE, self._bounds.io_timeout)
        peer = await peer_for(self._login(login_id).account, self._service, login=login_id)
        seconds = self._logins.seconds_left(self._login(login_id))  # it may have been revoked meanwhile
        await bridge.begin(send)
        with self.streams.held(login_id, seconds):
            await bridge.relay(body, request.receive, send, self._service, peer)
        await send({"type": "http.response.body"})

    def _sender(self, request: Request) -> Login:
        login_id, _, given = request.headers.get("authorization", "").removeprefix("Bearer ").partition(".")
        login = self._login(login_id)
        if not hmac.compare_digest(given.encode(), login.signature("page", self._challenge).encode()):
            raise Refusal(401, "that token is not for this run of the daemon; ask /hello for its challenge")
        return login

    def _login(self, login_id: str) -> Login:
        if login := self._logins.find(login_id):
            return login
        raise Refusal(401, "this login has expired, or was revoked")

    async def _parsed(self, request: Request, kind: type[V]) -> V:
        body = await read_body(request, _LONGEST_GREETING, self._bounds.io_timeout)
        try:
            return msgspec.json.decode(body, type=kind)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the request is not valid: {error}") from None


def _json(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, HEADERS, "application/json")
