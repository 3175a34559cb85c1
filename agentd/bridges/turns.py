"""Following turns in tasks of the bridge's own, so that an abandoned request can still cancel its turn."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import TypeAlias

import anyio
from anyio.abc import TaskGroup

from agentd.bridges.backend import Backend
from agentd.bridges.warden import Warden
from agentd.cli import terminal
from agentd.client import RpcError
from agentd.client._wire import Json
from ports.values import new_id

Hear: TypeAlias = Callable[[Json], Awaitable[None]]


class Followed:
    def __init__(self, backend: Backend, turn_id: str, hear: Hear) -> None:
        self.turn_id, self.over = turn_id, anyio.Event()
        self.is_left = self._is_stored = False
        self._answered = anyio.Event()
        self._backend, self._hear = backend, hear
        self._cancelled, self._scope = anyio.Event(), anyio.CancelScope()
        self._outcome: Json | ConnectionError | RpcError | None = None

    def cancel(self) -> None:
        """Ask for the turn to end. It is followed until it has."""
        self._cancelled.set()

    def leave(self) -> None:
        """Stop following, and let it run."""
        self.is_left = True
        self._scope.cancel()

    async def until_stored(self) -> None:
        """Or until it is known that it will not be."""
        await self._answered.wait()
        if not self._is_stored:
            await self.over.wait()

    async def result(self) -> Json:
        """Raises RpcError for a refusal, and ConnectionError once the daemon has stayed away too long."""
        await self.over.wait()
        if isinstance(self._outcome, dict):
            return self._outcome
        raise self._outcome or ConnectionError("agentd is shutting down")

    @property
    def is_settled(self) -> bool:
        """Nothing runs that nobody knows of."""
        refused = isinstance(self._outcome, RpcError) and not self._is_stored
        return self.is_left or refused or isinstance(self._outcome, dict)

    async def follow(self, method: str, params: Json, through_parks: bool) -> None:
        with self._scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._pass_cancel_on)
                try:
                    self._outcome = await self._listen(method, params, through_parks)
                except (ConnectionError, RpcError) as error:
                    self._outcome = error
                self._answered.set()
                tasks.cancel_scope.cancel()

    async def _listen(self, method: str, params: Json, through_parks: bool) -> Json:
        again = {"turn_id": self.turn_id, "deltas": params.get("deltas"), "attend": params.get("attend")}
        while True:
            async with aclosing(self._backend.turn_items(method, params)) as items:
                async for item in items:
                    self._is_stored = True
                    self._answered.set()
                    if "seq" in item:
                        again["after"] = item["seq"]
                    if item["type"] != "result":
                        await self._hear(item)
            if item["status"] != "parked" or not (through_parks or self._cancelled.is_set()):
                return item
            await self._backend.call("turn/get", turn_id=self.turn_id, until_unparked=True)
            method, params = "turn/follow", again

    async def _pass_cancel_on(self) -> None:
        await self._cancelled.wait()
        await self.until_stored()  # or the cancel could overtake the start
        while True:
            with suppress(ConnectionError, RpcError):  # if that lasts, the stream fails too and says why
                await self._backend.cancel(self.turn_id)
                return
            await anyio.sleep(1)


class Turns:
    def __init__(self, backend: Backend, warden: Warden, tasks: TaskGroup) -> None:
        self.backend, self._warden, self._tasks = backend, warden, tasks
        self._followed: set[Followed] = set()

    def start(self, params: Json, hear: Hear, *, through_parks: bool = False) -> Followed:
        params = {**params, "turn_id": new_id("turn"), "follow": True}
        return self._begin("turn/start", params, hear, through_parks)

    def join(self, params: Json, hear: Hear, *, through_parks: bool = False) -> Followed:
        return self._begin("turn/follow", params, hear, through_parks)

    async def cancel_all(self, patience: float) -> None:
        followed = [turn for turn in self._followed if not turn.is_left]
        for turn in followed:
            turn.cancel()
        with anyio.move_on_after(patience):
            for turn in followed:
                await turn.over.wait()
        for turn in followed:
            if not turn.is_settled:
                terminal.progress(
                    f"agentd: no cancel was confirmed; `agentd cancel {turn.turn_id}` makes sure"
                )

    def _begin(self, method: str, params: Json, hear: Hear, through_parks: bool) -> Followed:
        turn = Followed(self.backend, params["turn_id"], hear)

        async def follow() -> None:
            try:
                await turn.follow(method, params, through_parks)
            finally:
                self._followed.remove(turn)
                if turn.is_settled:
                    self._warden.release(turn.turn_id)
                turn.over.set()

        self._followed.add(turn)
        self._warden.watch(turn.turn_id)
        self._tasks.start_soon(follow)
        return turn
