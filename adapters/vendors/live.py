"""The CLIs that are running, at most one for each session."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import to_thread
from anyio.abc import TaskGroup

from adapters.vendors import home
from ports import events
from ports.journal import Journal
from ports.records import Record

if TYPE_CHECKING:
    from adapters.vendors.dialogue import Dialogue


class LiveRuns:
    """Cancelling `tasks` kills them all."""

    def __init__(self, agentd_home: Path, tasks: TaskGroup) -> None:
        self._home, self._tasks = agentd_home, tasks
        self._dialogues: dict[str, Dialogue] = {}

    def of(self, session_id: str) -> "Dialogue | None":
        return self._dialogues.get(session_id)

    def start(self, session_id: str, dialogue: "Dialogue") -> None:
        self._dialogues[session_id] = dialogue
        self._tasks.start_soon(dialogue.run.live)

    async def end(self, session_id: str) -> None:
        """Returns once the session has no process left."""
        if dialogue := self._dialogues.get(session_id):
            await self._end(session_id, dialogue)

    async def forget(self, session_id: str) -> None:
        await self.end(session_id)
        await to_thread.run_sync(lambda: home.remove(home.session_folder(self._home, session_id)))

    async def tend(self, journal: Journal, has_moved: Callable[[str], Awaitable[bool]]) -> None:
        """For a worker: a CLI that waits for a call's result gets none once the turn is out of its hands."""
        for session_id, dialogue in list(self._dialogues.items()):
            if dialogue.turn_id is not None:
                turn = await journal.turn(dialogue.turn_id)
                is_over = turn is None or turn.has_ended or (turn.status == "parked" and turn.result)
                if is_over or await has_moved(session_id):
                    await self._end(session_id, dialogue)

    def observe(self, session_id: str, record: Record) -> None:
        """To be called for every stored event."""
        if not (dialogue := self._dialogues.get(session_id)):
            return
        match record.event:
            case (
                events.TurnEnded(turn)
                | events.TurnSuspended(turn)
                | events.TurnWaiting(turn)
                | events.TurnParked(turn, attended=False)
            ):
                if turn == dialogue.turn_id:
                    dialogue.run.stop()
                    self._drop_when_ended(session_id, dialogue)

    def _drop_when_ended(self, session_id: str, dialogue: "Dialogue") -> None:
        if dialogue.run.ended.is_set():  # as it has if `tasks` is closed
            del self._dialogues[session_id]
        else:
            self._tasks.start_soon(self._end, session_id, dialogue)

    async def _end(self, session_id: str, dialogue: "Dialogue") -> None:
        dialogue.run.stop()
        await dialogue.run.ended.wait()
        if self._dialogues.get(session_id) is dialogue:
            del self._dialogues[session_id]
