"""Sends one answer over HTTP, with its delay, hold and faults."""

import asyncio
from contextlib import suppress

from aiohttp import web

from agentd.testing.dialect import Dialect, Frame, encode
from agentd.testing.failure import Failure
from agentd.testing.request import Request
from ports.script import ScriptedReply, tokens_in

_BREAKS = ("drop", "stall", "no_end")


def error_response(dialect: Dialect, failure: Failure) -> web.Response:
    headers = None if failure.retry_after is None else dialect.retry_headers(failure.retry_after)
    body = encode(dialect.error_body(failure))
    return web.Response(status=failure.status, body=body, headers=headers, content_type="application/json")


async def play(
    http: web.Request, dialect: Dialect, request: Request, reply: ScriptedReply, released: asyncio.Event
) -> web.StreamResponse:
    if reply.delay:
        await asyncio.sleep(reply.delay)
    reply, failure = _resolve_fault(dialect, request, reply)
    streaming = request.stream and (failure is None or dialect.fails_in_stream(reply))
    if streaming:
        frames = list(dialect.stream(request, reply, failure))
        pause = _pause_point(frames) if reply.hold else None
        if reply.fault in _BREAKS:
            del frames[_content_end(frames) :]
        chunks = [frame.data for frame in frames]
    else:
        if reply.hold:
            await released.wait()
        if failure:
            return error_response(dialect, failure)
        body = encode(dialect.whole(request, reply))
        chunks, pause = [body[: len(body) // 2] if reply.fault in _BREAKS else body], None

    content_type = "text/event-stream; charset=utf-8" if streaming else "application/json"
    response = web.StreamResponse(headers={"content-type": content_type})
    with suppress(ConnectionError):  # a client may hang up at any point
        await response.prepare(http)
        for chunk in chunks[:pause]:
            await response.write(chunk)
        if pause is not None:
            await released.wait()
            for chunk in chunks[pause:]:
                await response.write(chunk)
        if reply.fault == "stall":
            await asyncio.Event().wait()  # until the client or the server closes the connection
        if reply.fault == "drop" and http.transport:
            http.transport.close()
    return response


def _resolve_fault(
    dialect: Dialect, request: Request, reply: ScriptedReply
) -> tuple[ScriptedReply, Failure | None]:
    if error := reply.error:
        return reply, Failure(error.message, error.status, error.code, retry_after=error.retry_after)
    match reply.fault:
        case "overloaded" | "overflow" | "quota" | "stale_signature":
            return reply, dialect.failure(reply.fault, request, tokens_in(request.size) - 1)
        case "malformed_call":
            form = dialect.malformed_call(request, reply)
            return (reply, form) if isinstance(form, Failure) else (form, None)
    return reply, None


def _content_end(frames: list[Frame]) -> int:
    return max((count for count, frame in enumerate(frames, 1) if frame.role != "other"), default=0)


def _pause_point(frames: list[Frame]) -> int:
    after_deltas = (count for count, frame in enumerate(frames, 1) if frame.role == "delta")
    return next(after_deltas, _content_end(frames))
