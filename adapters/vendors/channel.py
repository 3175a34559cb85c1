"""A run's way to the gate: MCP and a pre-tool hook, over HTTP on loopback. It can ask, but never decide."""

import hmac
import json
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from aiohttp import web

from adapters.vendors.cli import SERVER, Endpoint
from adapters.vendors.output import parse_object
from ports.messages import ToolResult
from ports.tools import ToolSpec
from ports.values import JsonObject, well_formed

_VERSIONS = ("2025-06-18", "2025-11-25", "2025-03-26")
_MOST_BYTES = 16 << 20
_MOST_WAITING = 64
_BEAT_SECONDS = 15  # HTTP clients give up on a silent response


@dataclass(eq=False)
class Ask:
    """An MCP call to the tool `name`, or, if that is None, a hook's payload."""

    name: str | None
    arguments: JsonObject
    result: ToolResult | None = None
    is_abandoned: bool = False  # the CLI no longer waits for it
    settled: anyio.Event = field(default_factory=anyio.Event)

    def answer(self, result: ToolResult) -> None:
        self.result = result
        self.settled.set()


class Channel:
    def __init__(
        self, port: int, tools: Mapping[str, ToolSpec], on_ask: Callable[[Ask], Awaitable[None]]
    ) -> None:
        secret = secrets.token_urlsafe(32)
        self.mcp, self.gate = (
            Endpoint(f"http://127.0.0.1:{port}/{path}", secret) for path in ("mcp", "gate")
        )
        self._tools, self._on_ask = tools, on_ask
        self._waiting: dict[Ask, object] = {}  # each with its JSON-RPC id

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        presented = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(presented, self.mcp.headers["Authorization"].encode()):
            return web.Response(status=403)
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        if len(self._waiting) >= _MOST_WAITING:
            return web.Response(status=429)
        message = parse_object(await request.clone(client_max_size=_MOST_BYTES).read())
        if message is None or (message := parse_object(well_formed(_encoded(message)))) is None:
            return web.Response(status=400)
        return await (self._hook if request.path == "/gate" else self._rpc)(request, message)

    async def _hook(self, request: web.BaseRequest, payload: JsonObject) -> web.StreamResponse:
        response = await _begin(request, "application/json")
        result = await self._ask(Ask(None, payload), None, lambda _: response.write(b"\n"))
        await response.write(_encoded({"allowed": not result.is_error, "reason": result.text}).encode())
        return response

    async def _rpc(self, request: web.BaseRequest, message: JsonObject) -> web.StreamResponse:
        params = message["params"] if isinstance(message.get("params"), dict) else {}
        outcome: JsonObject
        match message.get("method"):
            case "notifications/cancelled":
                for ask, asked_as in self._waiting.items():
                    if ask.name is not None and asked_as == params.get("requestId"):
                        ask.is_abandoned = True
                return web.Response(status=202)
            case _ if "id" not in message:
                return web.Response(status=202)
            case "initialize":
                version = params["protocolVersion"] if params.get("protocolVersion") in _VERSIONS else None
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": "1"}}
                outcome = {"result": {"protocolVersion": version or _VERSIONS[0], **about}}
            case "ping":
                outcome = {"result": {}}
            case "tools/list":
                outcome = {"result": {"tools": [_listed(*named) for named in self._tools.items()]}}
            case "tools/call" if str(params.get("name")) in self._tools:
                return await self._call(request, message["id"], params)
            case "tools/call":
                outcome = {"error": {"code": -32602, "message": "Unknown tool"}}
            case _:
                outcome = {"error": {"code": -32601, "message": "Method not found"}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **outcome})

    async def _call(
        self, request: web.BaseRequest, call_id: object, params: JsonObject
    ) -> web.StreamResponse:
        response = await _begin(request, "text/event-stream")
        meta, arguments = params.get("_meta"), params.get("arguments")
        token = meta.get("progressToken") if isinstance(meta, dict) else None

        async def send(**message: object) -> None:
            await response.write(f"data: {_encoded({'jsonrpc': '2.0', **message})}\n\n".encode())

        async def beat(number: int) -> None:
            if token is None:
                await response.write(b":\n\n")
            else:
                await send(
                    method="notifications/progress", params={"progressToken": token, "progress": number}
                )

        ask = Ask(self._tools[params["name"]].name, arguments if isinstance(arguments, dict) else {})
        result = await self._ask(ask, call_id, beat)
        images = ({"type": "image", "mimeType": one.media_type, "data": one.data} for one in result.images)
        content = [{"type": "text", "text": result.text}, *images]
        await send(id=call_id, result={"content": content, "isError": result.is_error})
        return response

    async def _ask(self, ask: Ask, asked_as: object, beat: Callable[[int], Awaitable[None]]) -> ToolResult:
        self._waiting[ask], beats = asked_as, 0
        try:
            await self._on_ask(ask)
            while ask.result is None:
                with anyio.move_on_after(_BEAT_SECONDS):
                    await ask.settled.wait()
                if ask.result is None:
                    await beat(beats := beats + 1)
            return ask.result
        finally:
            ask.is_abandoned = ask.is_abandoned or ask.result is None
            del self._waiting[ask]


@asynccontextmanager
async def open_channel(
    tools: Mapping[str, ToolSpec], on_ask: Callable[[Ask], Awaitable[None]]
) -> AsyncIterator[Channel]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        channel = Channel(listener.getsockname()[1], tools, on_ask)
        server = web.Server(channel.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield channel
        finally:
            with anyio.CancelScope(shield=True):
                await runner.cleanup()


async def _begin(request: web.BaseRequest, content_type: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(request)
    await response.write(b"\n")
    return response


def _listed(name: str, tool: ToolSpec) -> JsonObject:
    return {"name": name, "description": tool.description, "inputSchema": tool.parameters}


def _encoded(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
