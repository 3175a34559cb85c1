"""A client that starts one turn and takes its events and deltas, light enough to run by the thousand."""

import asyncio
import socket
import time
from pathlib import Path
from typing import Self, cast

import msgspec

from ports.values import JsonObject

from .plans import Plan, require

_START, _CANCEL = 1, 2


class Subscriber(asyncio.Protocol):
    def __init__(self) -> None:
        self.characters = self.results = 0
        self.turn_id = ""
        self.cancelled_at = self.cancel_answered_at = self.ended_at = 0.0
        self.outcome: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self.cancel_answered = asyncio.Event()
        self._rest = b""

    @classmethod
    async def start(cls, path: str, project: Path, prompt: str, **options: object) -> Self:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)  # blocking: on a full backlog, asyncio would take EAGAIN for success
        _, self = await asyncio.get_running_loop().create_unix_connection(cls, sock=connection)
        self._call(_START, "turn/start", prompt=prompt, cwd=str(project), follow=True, deltas=True, **options)
        return self

    def cancel(self) -> None:
        self.cancelled_at = time.monotonic()
        self._call(_CANCEL, "turn/cancel", turn_id=self.turn_id)

    def close(self) -> None:
        self._transport.close()

    async def completed(self, plan: Plan) -> int:
        """The characters that came as deltas."""
        try:
            outcome = await self.outcome
        finally:
            self.close()
        did = outcome.get("status"), outcome.get("steps"), self.results
        problem = f"a turn had {self.results} good tool results, and ended {str(outcome)[:600]}"
        require(did == ("completed", plan.steps, plan.steps - 1), problem)
        return self.characters

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end({"error": "the daemon closed the connection"})

    def data_received(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            match msgspec.json.decode(line):
                case {"method": "delta", "params": delta}:
                    self.characters += len(delta["text"]) if delta["kind"] == "text" else 0
                case {"method": "event", "params": {"type": "tool.finished", "data": data_of_event}}:
                    self.results += not data_of_event["result"]["is_error"]
                case {"method": "result" | "failure", "params": outcome} | {"error": outcome}:
                    self._end(outcome)
                case {"id": request, "result": answer} if request == _START:
                    self.turn_id = answer["turn_id"]
                case {"id": _}:
                    self.cancel_answered_at = time.monotonic()
                    self.cancel_answered.set()

    def _call(self, request: int, method: str, **params: object) -> None:
        message = {"jsonrpc": "2.0", "id": request, "method": method, "params": params}
        self._transport.write(msgspec.json.encode(message) + b"\n")

    def _end(self, outcome: JsonObject) -> None:
        if not self.outcome.done():
            self.ended_at = time.monotonic()
            self.outcome.set_result(outcome)
