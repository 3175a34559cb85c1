"""A loopback HTTP server that answers with exactly the bytes that a test gives it."""

import asyncio
import json
from collections import deque
from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Answer:
    chunks: bytes | list[bytes] | None  # None sends nothing, not even headers
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    # end: finish the body. hold: stay silent. drop: close mid-body. hang_up: finish, and close on next use.
    then: Literal["end", "hold", "drop", "hang_up"] = "end"
    pace: asyncio.Semaphore | None = None  # one permit for each chunk


def error(status, body, **headers):
    encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer(encoded, status, {"content-type": "application/json", **named})


@dataclass
class Received:
    target: str
    headers: dict[str, str]
    raw: bytes
    connection: int

    @property
    def body(self):
        return json.loads(self.raw)


class ReplayServer:
    def __init__(self):
        self.requests = []
        self.received = asyncio.Event()
        self.client_left = asyncio.Event()
        self._answers = deque()
        self._handlers = []

    def add(self, *answers):
        self._answers.extend(answer if isinstance(answer, Answer) else Answer(answer) for answer in answers)

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    async def _serve(self, reader, writer):
        self._handlers.append(asyncio.current_task())
        connection = len(self._handlers)
        try:
            while True:
                await self._receive(reader, connection)
                answer = self._answers.popleft()
                await self._send(writer, answer)
                if answer.then == "hold":
                    await reader.read()
                    self.client_left.set()
                elif answer.then == "hang_up":
                    await reader.read(1)
                if answer.then != "end":
                    return
        except (asyncio.IncompleteReadError, ConnectionError):
            self.client_left.set()
        except asyncio.CancelledError:
            pass  # asyncio's stream callback would log it as an error
        finally:
            writer.close()

    async def _receive(self, reader, connection):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        raw = await reader.readexactly(int(headers.get("content-length", 0)))
        self.requests.append(Received(first.split()[1], headers, raw, connection))
        self.received.set()

    async def _send(self, writer, answer):
        if answer.chunks is None:
            return
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked", **answer.headers}
        lines = [f"HTTP/1.1 {answer.status} Status", *(f"{name}: {value}" for name, value in headers.items())]
        writer.write("\r\n".join([*lines, "", ""]).encode())
        for chunk in filter(None, [answer.chunks] if isinstance(answer.chunks, bytes) else answer.chunks):
            if answer.pace:
                await answer.pace.acquire()
            writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            await writer.drain()
        if answer.then in ("end", "hang_up"):
            writer.write(b"0\r\n\r\n")
