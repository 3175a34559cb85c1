"""The queue between a turn and its commits. A turn only ever appends to it."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeAlias

import anyio
import structlog
from anyio import to_thread

from adapters.versions.layout import has_repository
from adapters.versions.transcript import Render, Transcript, Unmirrored
from ports import events
from ports.agent_place import Place
from ports.errors import AgentdError
from ports.journal import Journal, TurnInfo
from ports.messages import UserMessage
from ports.records import Record

log = structlog.get_logger()

CommitEvent: TypeAlias = Callable[[Place, str, Unmirrored], Awaitable[list[str]]]  # returns warnings

MOST_QUEUED = 2000  # events. As many again are taken if they end a turn, which makes up for the rest
_MOST_TURNS, _MOST_WARNINGS = 4096, 1024
_LOOK_BACK = 50  # events before a turn, among which the last turn's writing of the file is
_AT_THE_END = (events.HistoryMirrored, events.TurnEnded)
_TOLD = (events.PromptDelivered, events.ModelReplied, events.ToolFinished, events.HistoryCompacted)
_TYPES = frozenset(kind.type for kind in (*_TOLD, *_AT_THE_END))


class Recorder:
    def __init__(self, journal: Journal, render: Render, commit: CommitEvent) -> None:
        self._journal, self._render, self._commit = journal, render, commit
        self._queue: deque[Record] = deque()
        self._turns: dict[str, tuple[Place, Transcript] | None] = {}  # None for one with no repository
        self._warned: set[tuple[str, str]] = set()
        self._work, self._progress = anyio.Event(), anyio.Event()
        self._taken = self._done = 0
        self.host: str | None = None  # in a cluster

    def observe(self, record: Record) -> None:
        if record.type == events.TurnAccepted.type:
            if isinstance(event := record.event, events.TurnAccepted) and not event.settings.bounds.agent:
                self._remember(event.turn_id, None)
        elif record.type in _TYPES:
            self._take(record)

    def look_again(self) -> None:
        """A folder has gained a repository, perhaps in mid-turn."""
        self._turns = {turn_id: known for turn_id, known in self._turns.items() if known}

    async def flush(self, seconds: float) -> bool:
        """Whether all that is queued now was done in time."""
        target = self._taken
        with anyio.move_on_after(seconds):
            while self._done < target:
                await self._progress.wait()
        return self._done >= target

    async def work(self) -> None:
        while True:
            await self._work.wait()
            self._work = anyio.Event()
            while self._queue:
                event = (record := self._queue.popleft()).event
                try:
                    await self._record(record)
                except Exception:
                    log.warning("an agent's folder was not committed", turn_id=event.turn_id, exc_info=True)
                if isinstance(event, events.TurnEnded):
                    self._turns.pop(event.turn_id, None)
                self._done += 1
                self._progress.set()
                self._progress = anyio.Event()

    def _take(self, record: Record) -> None:
        event = record.event
        if self._turns.get(event.turn_id, True) is None:
            if isinstance(event, events.TurnEnded):
                del self._turns[event.turn_id]
        elif len(self._queue) < MOST_QUEUED * (2 if isinstance(event, _AT_THE_END) else 1):
            self._queue.append(record)
            self._taken += 1
            self._work.set()
        else:
            self._warn("", "git is too far behind, so some events get no commit of their own")

    async def _record(self, record: Record) -> None:
        if (known := await self._turn(record.event.turn_id, record.seq)) is None:
            return
        place, transcript = known
        if (name := await self._enter(transcript, record.event)) is None:
            return
        try:
            warnings = await self._commit(place, transcript.message(name), transcript.unmirrored)
            transcript.committed()
        except AgentdError as error:
            warnings = [f"nothing was committed: {error}"]
        if not warnings:  # so that the same trouble is told again if it comes back
            self._warned = {one for one in self._warned if one[0] != place.folder}
        for warning in warnings:
            self._warn(place.folder, warning)

    async def _enter(self, transcript: Transcript, event: events.Event) -> str | None:
        if isinstance(event, events.PromptDelivered):
            return transcript.prompted(await self._prompt(event.accepted_as))
        return transcript.enter(event)

    async def _turn(self, turn_id: str, seq: int) -> tuple[Place, Transcript] | None:
        if turn_id not in self._turns:
            if (turn := await self._journal.turn(turn_id)) is None:
                return None
            settings = await self._journal.settings_of(turn_id)
            place, known = settings.bounds.agent, None
            if (
                place
                and place.state == place.folder
                and (self.host is None or settings.pinned_to in (None, self.host))
                and await to_thread.run_sync(has_repository, place.folder)
            ):
                known = place, Transcript(turn_id, settings, self._render)
                if settings.standing:
                    await self._catch_up(known[1], turn, seq)
            self._remember(turn_id, known)
        return self._turns[turn_id]

    async def _catch_up(self, transcript: Transcript, turn: TurnInfo, seq: int) -> None:
        """On what came before `seq`: another process may have run that, and died before it committed."""
        after = max(0, turn.after - _LOOK_BACK)
        while after < seq - 1 and (page := await self._journal.read(turn.session_id, after, seq - 1 - after)):
            for event in (record.event for record in page if record.type in _TYPES):
                is_relevant = event.turn_id == turn.turn_id or isinstance(event, events.HistoryMirrored)
                if is_relevant and await self._enter(transcript, event):
                    transcript.committed()
            after = page[-1].seq

    async def _prompt(self, turn_id: str) -> UserMessage:
        """Another process may have accepted it."""
        turn = await self._journal.turn(turn_id)
        after = turn.after if turn else 0
        while turn and (page := await self._journal.read(turn.session_id, after, 20)):
            for event in (record.event for record in page if record.type == events.TurnAccepted.type):
                if isinstance(event, events.TurnAccepted) and event.turn_id == turn_id:
                    return event.prompt
            after = page[-1].seq
        return UserMessage(())

    def _remember(self, turn_id: str, known: tuple[Place, Transcript] | None) -> None:
        if len(self._turns) >= _MOST_TURNS:  # those that end in another process are never taken out
            del self._turns[next(iter(self._turns))]
        self._turns[turn_id] = known

    def _warn(self, folder: str, text: str) -> None:
        if (folder, text) not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add((folder, text))
            log.warning("versioning an agent's folder", folder=folder, reason=text)
