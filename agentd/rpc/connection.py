"""One client's connection. Requests are taken in order; waits and subscriptions then run beside them."""

from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from anyio.abc import ByteStream, TaskGroup

from agentd.rpc import messages, protocol
from agentd.rpc.lines import Lines, LineTooLong
from agentd.rpc.methods import Later, Methods, Streaming
from agentd.rpc.peers import Peer
from agentd.service.service import Service
from ports.bell import Bell
from ports.errors import Overloaded
from ports.values import JsonObject

MOST_OPEN_REQUESTS = 1024
_TOO_LONG = f"the line is over {protocol.LONGEST_LINE >> 20} MiB and was skipped; put large input in a file"
_HANGUP_CHECK = 1.0


async def serve_connection(stream: ByteStream, service: Service, peer: Peer) -> None:
    lines = Lines(stream)
    async with anyio.create_task_group() as tasks:
        await _Connection(lines, Methods(service, lines, peer), peer, tasks).serve()
        tasks.cancel_scope.cancel()


class _Connection:
    def __init__(self, lines: Lines, methods: Methods, peer: Peer, tasks: TaskGroup) -> None:
        self._lines, self._methods, self._peer, self._tasks = lines, methods, peer, tasks
        self._open_requests = 0
        self._request_closed = Bell()

    async def serve(self) -> None:
        while True:
            try:
                line = await self._lines.receive()
                if line is None:
                    break
                if line.strip():
                    await self._take(messages.parse(line))
            except LineTooLong:
                await self._fail({"id": None}, messages.Refusal(protocol.INVALID_REQUEST, _TOO_LONG))
            except messages.Refusal as refusal:
                await self._fail({"id": None}, refusal)
        while self._open_requests and not self._lines.peer_has_gone():
            await self._request_closed.wait(_HANGUP_CHECK)

    async def _take(self, request: JsonObject) -> None:
        if "method" not in request and request.keys() & {"prompt", "session_id"}:
            await self._lines.send([await self._methods.inject(request)])
            return
        try:
            method, params = messages.method_and_params(request)
            if method not in protocol.ONLY_LOOK:
                self._peer.require_outsider()
            if self._open_requests >= MOST_OPEN_REQUESTS and protocol.stays_open(method, params):
                raise Overloaded(f"this connection has {MOST_OPEN_REQUESTS} open waits; use another as well")
            answer = await getattr(self._methods, method.replace("/", "_"))(params)
        except Exception as error:
            malformed = isinstance(error, messages.Refusal) and error.kind == protocol.INVALID_REQUEST
            await self._fail({"id": None, **request} if malformed else request, error)
            return
        if isinstance(answer, Later):
            self._in_background(partial(self._answer_later, request, answer))
        elif isinstance(answer, Streaming):
            answered = anyio.Event()
            self._in_background(partial(self._stream, request, answer, answered))
            await answered.wait()
        else:
            await self._answer(request, answer)

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            finally:
                self._open_requests -= 1
                self._request_closed.ring()

        self._open_requests += 1
        self._tasks.start_soon(run)

    async def _answer_later(self, request: JsonObject, later: Later) -> None:
        with later.until_sent:
            try:
                result = await later.result()
            except Exception as error:
                await self._fail(request, error)
            else:
                await self._answer(request, result)

    async def _stream(self, request: JsonObject, streaming: Streaming, answered: anyio.Event) -> None:
        with streaming.subscription as subscription:
            await self._answer(request, streaming.result)
            answered.set()
            try:
                await streaming.stream()
            except Exception as error:
                failure = protocol.StreamFailure(subscription.session_id, **messages.describe(error))
                await self._lines.send([messages.notification("failure", failure)])

    async def _answer(self, request: JsonObject, result: object) -> None:
        if "id" in request:  # otherwise it is a notification, which gets no answer
            await self._lines.send([messages.response(request["id"], result)])

    async def _fail(self, request: JsonObject, error: Exception) -> None:
        response = messages.error_response(request.get("id"), error)
        if "id" in request:
            await self._lines.send([response])
