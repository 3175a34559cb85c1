"""The scripted server's process. It prints its port, and serves until its input closes.

agentd.testing's server parses every request and has a task for each stream, so it would be the bottleneck.
This one finds a request's turn and counts its tool results by searching the bytes.
"""

import asyncio
import re
import sys
import time
from collections import Counter, deque
from typing import cast

import msgspec

from .plans import RESULT_MARK, TURN_MARK, TURN_NAME, Plan, Tally
from .processes import own_cpu_seconds
from .replies import Replies, is_model_route

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
_LONGEST_TICK = 0.01


class Performance:
    """One plan, being played."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.tally = plan, Tally()
        self._replies: Replies | None = None
        self._steps: Counter[bytes] = Counter()
        self._streams: dict[Connection, tuple[deque[bytes], bool]] = {}
        self._is_ticking = False
        # Slow streams take turns, since real ones do not all send at the same instant.
        self._phases = max(1, round(plan.pause / _LONGEST_TICK))

    def answer(self, connection: "Connection", path: str, body: bytes, turn: re.Match[bytes]) -> None:
        plan, tally = self.plan, self.tally
        self._record(body)
        step, results = self._steps[turn[2]], body.count(RESULT_MARK, turn.end())
        if results != step or step >= plan.steps:
            tally.problems.append(f"request {step + 1} had {results} tool results, and ended {body[-300:]!r}")
            connection.respond(400, b'{"error": {"message": "the request is not the next of its turn"}}')
            return
        self._steps[turn[2]] += 1
        self._replies = self._replies or Replies(plan, path, body)
        last = step + 1 == plan.steps
        chunks, opening = self._replies.chunks(len(body), last=last)
        at_once = opening if plan.pause else len(chunks)
        for chunk in chunks[:at_once]:
            connection.write(chunk)
        if not plan.pause:
            tally.finished += last
            return
        connection.performance = self
        self._streams[connection] = deque(chunks[at_once:]), last
        tally.open_streams = len(self._streams)
        tally.most_streams = max(tally.most_streams, tally.open_streams)
        if not self._is_ticking and (not plan.together or tally.most_streams == plan.turns):
            self._is_ticking = True
            asyncio.get_running_loop().call_later(plan.pause / self._phases, self._tick, 0)

    def drop(self, connection: "Connection") -> None:
        self._streams.pop(connection, None)
        self.tally.open_streams = len(self._streams)

    def _record(self, body: bytes) -> None:
        self.tally.requests += 1
        self.tally.first_request_at = self.tally.first_request_at or time.monotonic()
        if self.plan.watched_pid:
            self.tally.cpu.append(own_cpu_seconds(self.plan.watched_pid))
            self.tally.sizes.append(len(body))
        if self.plan.keep_bodies:
            self.tally.bodies.append(body)

    def _tick(self, phase: int) -> None:
        self._is_ticking = bool(self._streams)
        if self._is_ticking:
            following = (phase + 1) % self._phases
            asyncio.get_running_loop().call_later(self.plan.pause / self._phases, self._tick, following)
        for connection, (chunks, last) in list(self._streams.items())[phase :: self._phases]:
            connection.write(chunks.popleft())
            if not chunks:
                self.tally.finished += last
                self.drop(connection)


class Connection(asyncio.Protocol):
    def __init__(self, performances: dict[str, Performance]) -> None:
        self.performance: Performance | None = None
        self._performances = performances
        self._received = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.performance:
            self.performance.drop(self)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if (head := self._received.find(b"\r\n\r\n")) < 0:
            return
        length = _LENGTH.search(self._received, 0, head)
        if len(self._received) >= head + 4 + (int(length[1]) if length else 0):
            request, self._received = self._received, bytearray()  # no client here pipelines
            path = request[:head].split()[1].decode().partition("?")[0]
            self._route(path, bytes(memoryview(request)[head + 4 :]))

    def write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def respond(self, status: int, body: bytes) -> None:
        head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        self.write(head % (status, len(body)) + body)

    def _route(self, path: str, body: bytes) -> None:
        if path == "/plan":
            plan = msgspec.json.decode(body, type=Plan)
            self._performances[plan.name] = Performance(plan)
            self.respond(200, b"{}")
        elif path == "/tally":
            self.respond(200, msgspec.json.encode(self._performances[body.decode()].tally))
        elif is_model_route(path) and (turn := TURN_NAME.match(body, body.rfind(TURN_MARK) + len(TURN_MARK))):
            self._performances[turn[1].decode()].answer(self, path, body, turn)
        else:
            self.respond(404, b"")


async def serve() -> None:
    loop = asyncio.get_running_loop()
    performances: dict[str, Performance] = {}
    server = await loop.create_server(lambda: Connection(performances), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve())
