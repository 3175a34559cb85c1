"""The scripted server: admits or refuses each request, and picks its reply."""

import asyncio
import os
import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Self, TypeAlias

import msgspec
from aiohttp import web

from agentd.testing.anthropic import Anthropic
from agentd.testing.chat import Chat
from agentd.testing.dialect import Dialect
from agentd.testing.failure import Failure
from agentd.testing.flavors import FLAVORS
from agentd.testing.gemini import Gemini
from agentd.testing.listener import Listener
from agentd.testing.playback import error_response, play
from agentd.testing.request import Request
from agentd.testing.responses import Responses
from agentd.testing.shape import Misshapen
from ports.errors import UsageError, suggestion
from ports.script import Script, ScriptedReply, load_script, parse_reply, parse_script, tokens_in
from ports.values import JsonObject

ReplySpec: TypeAlias = str | JsonObject | ScriptedReply
Responder: TypeAlias = Callable[[Request], ReplySpec]

_MAX_REQUEST_BYTES = 256 * 2**20


class ScriptedServer:
    """Serves while it is used as a context manager. Its methods may be called from any thread.

    `script` is a list of replies, the path of a script file, or a function from request to reply.
    The function runs on the server's thread, one request at a time, and must not block.
    `lenient` is for a vendor's own client, which may use fields and routes that are not public.
    """

    def __init__(
        self,
        script: Sequence[ReplySpec] | JsonObject | os.PathLike[str] | Responder = (),
        *,
        api_key: str | None = None,
        models: Collection[str] | None = None,
        context_window: int | None = None,
        flavor: str = "openai",
        port: int = 0,
        record: bool = True,
        lenient: bool = False,
    ) -> None:
        if flavor not in FLAVORS:
            raise UsageError(f"unknown flavor {flavor!r}; {suggestion(flavor, FLAVORS)}")
        self.requests: list[Request] = []  # refused ones too; stays empty without `record`
        self.violations: list[str] = []  # requests that broke a provider's rule
        self.script_errors: list[str] = []  # a spent script, an unmet `expect`, a function that raised
        self._responder = script if callable(script) else None
        if isinstance(script, os.PathLike):
            self._script = load_script(script)
        else:
            self._script = parse_script(() if callable(script) else script)
        self._position = 0
        self._received = 0
        self._api_key = api_key
        self._models = models
        self._context_window = context_window
        self._port = port
        self._record = record
        self._lenient = lenient
        dialects = [make(FLAVORS[flavor]) for make in (Chat, Responses, Anthropic, Gemini)]
        self._dialects: dict[str, Dialect] = {dialect.api: dialect for dialect in dialects}
        self._changed = threading.Condition()
        self._released = asyncio.Event()
        self._listener: Listener | None = None

    def __enter__(self) -> Self:
        if self._listener:
            raise UsageError("the server is already running")
        app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        for dialect in self._dialects.values():
            app.router.add_post(dialect.route, partial(self._handle, dialect))
        app.router.add_route("*", "/{path:.*}", self._handle_unknown_route)
        self._released = asyncio.Event()
        self._listener = Listener(app, self._port)
        self._port = self._listener.port
        return self

    def __exit__(self, *exc_info: object) -> None:
        with self._changed:
            listener, self._listener = self._listener, None
            self._changed.notify_all()
        if listener:
            listener.close()

    @property
    def url(self) -> str:
        if not self._port:
            raise UsageError("the server has no port until it runs; use `with ScriptedServer(...) as server`")
        return f"http://127.0.0.1:{self._port}"

    def base_url(self, api: str) -> str:
        """What the official SDK for `api` takes as its base URL."""
        if api not in self._dialects:
            raise UsageError(f"unknown api {api!r}; {suggestion(api, self._dialects)}")
        return self.url + self._dialects[api].base_path

    def add(self, *replies: ReplySpec) -> None:
        """Append replies. If the script is a function, they are played before it is asked again."""
        added = parse_script(replies).replies
        with self._changed:
            self._script = Script([*self._script.replies, *added])

    def wait_for_requests(self, count: int, timeout: float = 30) -> list[Request]:
        """Block until `count` requests have arrived in all. Raises TimeoutError."""
        with self._changed:
            self._changed.wait_for(lambda: self._received >= count or not self._listener, timeout)
            if self._received < count:
                problems = "".join(f"; {problem}" for problem in (*self.violations, *self.script_errors))
                raise TimeoutError(f"{self._received} of {count} requests arrived{problems}")
            return list(self.requests)

    def release(self) -> None:
        """Let the held replies of all requests so far go on. Later ones are held again."""
        with self._changed:
            if self._listener:
                self._listener.call_soon(self._released.set)
                self._released = asyncio.Event()

    async def _handle(self, dialect: Dialect, http: web.Request) -> web.StreamResponse:
        request, unreadable = _parse(dialect, http, await http.read())
        # One critical section, so that a waiter wakes to a request whose fate is settled.
        with self._changed:
            self._received += 1
            if self._record:
                self.requests.append(request)
            self._changed.notify_all()
            released = self._released
            try:
                self._admit(dialect, request, _presented_key(dialect, http), unreadable)
                reply = self._next_reply(request)
            except Failure as failure:
                return error_response(dialect, failure)
        return await play(http, dialect, request, reply, released)

    async def _handle_unknown_route(self, http: web.Request) -> web.Response:
        message = f"Invalid URL ({http.method} {http.path}). Use server.base_url(api) as the base URL."
        if not self._lenient:
            self.violations.append(message)
        return error_response(self._dialects["openai-chat"], Failure(message, 404))

    def _admit(self, dialect: Dialect, request: Request, key: str, unreadable: str | None) -> None:
        window = self._context_window or 0
        if self._api_key is not None and key != self._api_key:
            raise dialect.failure("auth", request, window)
        if request.model and self._models is not None and request.model not in self._models:
            raise dialect.failure("model_not_found", request, window)
        try:
            if unreadable:
                raise Failure(f"The request body is not a valid JSON object: {unreadable}")
            if not self._lenient:
                dialect.check(request)
        except (Failure, Misshapen) as error:
            failure = error if isinstance(error, Failure) else dialect.misshapen(error)
            self.violations.append(f"{dialect.api}: {failure.message}")
            raise failure from None
        if window and tokens_in(request.size) > window:
            raise dialect.failure("overflow", request, window)

    def _next_reply(self, request: Request) -> ScriptedReply:
        index = self._script.index_at(self._position)
        listed = index < len(self._script.replies)
        if listed:
            reply, place = self._script.replies[index], f"the script's replies[{index}]"
        elif self._responder:
            place = "the script function's reply"
            try:
                reply = parse_reply(self._responder(request), place)
            except Exception as error:  # the user's code: its client must hear of it, and not retry
                raise self._script_error(f"the script function failed: {error!r}") from None
        else:
            raise self._script_error(self._script.spent_message)
        if reply.expect and (unmet := reply.unmet_expectation(request.newest_input)):
            raise self._script_error(f"{place} {unmet}")
        self._position += listed
        return reply

    def _script_error(self, message: str) -> Failure:
        self.script_errors.append(message)
        return Failure(message)


def _parse(dialect: Dialect, http: web.Request, raw: bytes) -> tuple[Request, str | None]:
    """The request, and why its body could not be read."""
    body: JsonObject = {}
    unreadable = None
    try:
        body = msgspec.json.decode(raw, type=JsonObject)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        unreadable = str(error)
    model = http.match_info.get("model") or body.get("model")
    request = Request(
        api=dialect.api,
        model=model if isinstance(model, str) else "",
        path=http.path_qs,
        stream=body.get("stream") is True or http.query.get("alt") == "sse",
        client_port=http.get_extra_info("peername", ("", 0))[1],
        headers=http.headers,
        raw=raw,
        body=body,
        _read=dialect.read,
    )
    return request, unreadable


def _presented_key(dialect: Dialect, http: web.Request) -> str:
    header = http.headers.get(dialect.key_header) or http.headers.get("authorization")
    return header.removeprefix("Bearer ") if header else http.query.get("key", "")
