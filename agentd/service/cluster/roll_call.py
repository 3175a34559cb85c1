"""Asking whether a worker answers. It is only a hint for where to offer a turn, and grants nothing."""

import anyio
import msgspec

from ports.cluster import Relay

_PATIENCE = 1.0  # seconds


class RollCall:
    def __init__(self, relay: Relay, name: str) -> None:
        self._relay, self._name = relay, msgspec.json.encode(name)
        self._asked: dict[bytes, anyio.Event] = {}
        relay.listen("call", self._answer)
        relay.listen("here", self._hear)

    async def answers(self, worker: str) -> bool:
        name = msgspec.json.encode(worker)
        if name not in self._asked:
            self._asked[name] = anyio.Event()
            self._relay.send("call", name)
        answered = self._asked[name]
        try:
            with anyio.move_on_after(_PATIENCE):
                await answered.wait()
        finally:
            if self._asked.get(name) is answered:
                del self._asked[name]
        return answered.is_set()

    def _answer(self, name: bytes) -> None:
        if name == self._name:
            self._relay.send("here", name)

    def _hear(self, name: bytes) -> None:
        if answered := self._asked.pop(name, None):
            answered.set()
