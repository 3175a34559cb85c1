"""The ASGI application: from a request to one of the host's operations, and back."""

import re
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec
import structlog
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from agentd.http.decoding import decode_restore, decode_start
from agentd.http.guards import check_source, check_token, read_body
from agentd.http.host import Host, page_of, status_of
from agentd.http.options import HostOptions
from agentd.http.wire import HEADER, PROTOCOLS, Outcome, Refusal
from ports.errors import NotFound, Overloaded, StorageError
from ports.telemetry import Metrics

log = structlog.get_logger()

# An id may hold colons and newlines, and a slash in one has an error of its own, so a router will not do.
_ACTIONS = {
    ":stop": "POST",
    ":checkpoint": "POST",
    ":restore": "POST",
    "/events/stream": "GET",
    "/events": "GET",
    "/result": "GET",
}
_EXECUTIONS = "executions/"


class Routes:
    def __init__(
        self,
        host: Host,
        options: Callable[[], HostOptions],
        metrics: Callable[[], Metrics | None],
        *,
        on_loopback: bool,
    ) -> None:
        self._host, self._options, self._metrics, self._on_loopback = host, options, metrics, on_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix, _, route = scope["path"].removeprefix("/").partition("/")
        protocol = PROTOCOLS.get(prefix)
        try:
            response = await self._answer(Request(scope, receive), protocol, route)
        except Exception as error:
            refusal = _refusal_for(error)
            body = {"code": refusal.code, "detail": refusal.detail, "status": refusal.status}
            response = _json(body, refusal.status)
            if refusal.status == 401:
                response.headers["WWW-Authenticate"] = "Bearer"
            elif refusal.status == 405:
                response.headers["Allow"] = _ACTIONS[next(filter(route.endswith, _ACTIONS))]
        if protocol:
            response.headers[HEADER] = protocol
        await response(scope, receive, send)

    async def _answer(self, request: Request, protocol: str | None, route: str) -> Response:
        check_source(request, self._options(), on_loopback=self._on_loopback)
        if protocol and (request.method, route) == ("GET", "health"):
            return _json(await self._host.health(protocol))
        check_token(request, self._options())
        if protocol and (request.method, route) == ("POST", "executions:start"):
            return await self._start(request)
        if protocol and route.startswith(_EXECUTIONS):
            rest = route.removeprefix(_EXECUTIONS)
            if action := next(filter(rest.endswith, _ACTIONS), None):
                return await self._act(request, rest.removesuffix(action), action)
        if (request.method, request.scope["path"]) == ("GET", "/metrics") and (metrics := self._metrics()):
            text, content_type = await metrics.render()
            return Response(text, headers={"Content-Type": content_type})
        raise Refusal("ROUTE_NOT_FOUND", "there is no such route")

    async def _start(self, request: Request) -> Response:
        body = await read_body(request, self._options())
        start = await to_thread.run_sync(decode_start, body, request.headers.get("traceparent"))
        status = await self._host.start(start)
        answer = {"executionId": start.execution_id, "status": status or "ACCEPTED", "replayed": bool(status)}
        return _json(answer, 200 if status else 202)

    async def _act(self, request: Request, execution_id: str, action: str) -> Response:
        if not execution_id or "/" in execution_id:
            raise Refusal("INVALID_EXECUTION_ID", "an id is not empty, and has no /")
        if request.method != _ACTIONS[action]:
            raise Refusal("METHOD_NOT_ALLOWED", f"use {_ACTIONS[action]}")
        named = {"executionId": execution_id}
        if action == ":restore":
            body = await read_body(request, self._options())
            await self._host.restore(
                execution_id, await to_thread.run_sync(decode_restore, body, execution_id)
            )
            return _json({**named, "restored": True})
        after = _cursor(request) if action.startswith("/events") else 0
        execution = await self._host.execution(execution_id)
        match action:
            case ":stop":
                await execution.stop()
                return _json({**named, "status": await status_of(execution)}, 202)
            case ":checkpoint":
                return _json({**named, "checkpoint": await self._host.checkpoint(execution)})
            case "/events":
                events, truncated = await page_of(execution, after)
                page = {**named, "events": events, "nextAfter": events[-1].sequence if events else after}
                return _json({**page, "truncated": True} if truncated else page)
            case "/events/stream":
                headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
                return StreamingResponse(_until_error(self._host.stream(execution, after)), headers=headers)
        state = await execution.state()
        return _json(state) if isinstance(state, Outcome) else _json({**named, "status": state}, 202)


def _cursor(request: Request) -> int:
    text = request.query_params.get("after") or "0"
    if not re.fullmatch(r"[0-9]{1,64}", text) or int(text) >= 2**63:
        raise Refusal("INVALID_CURSOR", "after must be a non-negative 64-bit integer")
    return int(text)


async def _until_error(frames: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A stream that ends without a result is the protocol's error. The caller learns why when it resumes."""
    try:
        async for frame in frames:
            yield frame
    except (NotFound, StorageError):
        return


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case NotFound():
            return Refusal("EXECUTION_NOT_FOUND", "the execution has been deleted")
        case Overloaded():
            return Refusal("CAPACITY_EXHAUSTED", "the host's queue is full; try again later")
        case StorageError():
            log.error("an HTTP request met a storage error", error=str(error))
            return Refusal("STORAGE_FAILED", "the host cannot use its storage; try again later")
    log.error("an HTTP request failed", exc_info=error)
    return Refusal("INTERNAL_ERROR", "the host failed; its log says why")


def _json(body: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")
