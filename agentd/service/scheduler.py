"""Which sessions this process advances, and when. A session with nothing to do has no task."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from agentd.service.acceptance import check_can_resume
from agentd.settings import Settings
from ports.bundle import Ports
from ports.errors import AgentdError, StorageError, UsageError, root_cause
from ports.journal import TurnInfo
from states.driver import advance
from states.projection import Turn
from states.session import Admission, Admit, Memory, Session

log = structlog.get_logger()

RECHECK = 1.0  # seconds; a process's death changes nothing in the journal, so it must be looked for
_REMEMBERED_SESSIONS = 64
_LONGEST_PAUSE = 30


class Scheduler:
    def __init__(self, settings: Settings, ports: Ports, tasks: TaskGroup, *, as_daemon: bool) -> None:
        self.as_daemon = as_daemon
        self._ports, self._journal, self._tasks = ports, ports.journal, tasks
        self._settings = settings
        self._slots = anyio.Semaphore(settings.limits.max_concurrent_turns)
        self._serving: dict[str, anyio.Event] = {}
        self._woken: set[str] = set()
        self._memories: dict[str, Memory] = {}  # least recently used first
        self._failures: dict[str, Exception] = {}

    def wake(self, session_id: str) -> None:
        """Advance the session for as long as it has a turn that this process answers for."""
        self._woken.add(session_id)
        if session_id not in self._serving:
            self._serving[session_id] = anyio.Event()
            self._tasks.start_soon(self._serve, session_id)

    def raise_if_failed(self, session_id: str) -> None:
        """A daemon keeps trying when the journal fails. A standalone run must report it instead."""
        if failure := self._failures.pop(session_id, None):
            raise failure

    async def resume_unfinished(self) -> int:
        """Go on with every turn that a daemon answers for. Returns the number of sessions."""
        sessions = await self._journal.daemon_sessions()
        for session_id in sessions:
            if session_id not in self._serving:
                self.wake(session_id)
        return len(sessions)

    async def keep_resuming(self) -> None:
        """A parked session has no watcher, yet a process that bypasses the socket can unpark it."""
        while True:
            await anyio.sleep(RECHECK)
            with suppress(StorageError):  # whoever needs the journal meets the same error, and reports it
                await self.resume_unfinished()

    async def until_idle(self) -> None:
        while self._serving:
            await next(iter(self._serving.values())).wait()

    async def settle(self, session_id: str) -> None:
        """Act on a session's mail without running a turn. If it has an owner, the owner does."""
        with anyio.CancelScope(shield=True):
            await self._advance(session_id, _leave)

    async def _serve(self, session_id: str) -> None:
        pause = RECHECK
        try:
            while session_id in self._woken:
                self._woken.discard(session_id)
                try:
                    await self._work_through(session_id)
                except Exception as group:
                    error = root_cause(group)
                    if not self.as_daemon:
                        self._failures[session_id] = error
                        return
                    trace = None if isinstance(error, AgentdError) else error
                    log.error("cannot advance", session_id=session_id, error=str(error), exc_info=trace)
                    await anyio.sleep(pause := min(pause * 2, _LONGEST_PAUSE))
                    self._woken.add(session_id)
        finally:
            self._serving.pop(session_id).set()

    async def _work_through(self, session_id: str) -> None:
        with self._journal.watch(session_id) as changes:
            while self._has_own(turns := await self._journal.open_turns(session_id)):
                if turns[0].status == "parked":
                    if await self._journal.has_mail(session_id):  # so that the turns behind it are seen
                        await self.settle(session_id)
                    return
                try:
                    await self._check_fit(turns[0])
                except UsageError:
                    return  # whoever waits is told why
                for turn in turns:  # an earlier daemon's backlog is this one's now
                    if self.as_daemon and turn.by_daemon and turn.runner == "gone":
                        await self._journal.adopt(turn.turn_id)
                advanced = False
                if turns[0].runner != "elsewhere":
                    async with self._slots:
                        advanced = await self._advance(session_id, partial(self._admit, session_id))
                if not advanced:
                    await changes.wait(RECHECK)

    async def _advance(self, session_id: str, admit: Admit) -> bool:
        """False if the session has another owner."""
        lease = await self._journal.claim(session_id)
        if lease is None:
            return False
        try:
            memory = self._memories.pop(session_id, None) or Memory()
            await memory.catch_up(self._journal, session_id)
            session = Session(session_id, memory, lease, self._ports, admit)
            await advance(session)
            while not await lease.release():
                await advance(session)
        finally:
            await lease.abandon()
        self._memories[session_id] = memory
        if len(self._memories) > _REMEMBERED_SESSIONS:
            del self._memories[next(iter(self._memories))]
        return True

    async def _admit(self, session_id: str, turn: Turn) -> Admission:
        turns = await self._journal.open_turns(session_id)
        head = next((info for info in turns if info.turn_id == turn.id), None)
        if head is None or head.runner == "elsewhere" or not self._has_own(turns):
            return "leave"
        if head.runner == "here":
            return "run"
        if head.killed:
            return "close"
        return "run" if await self.adopt(head) else "leave"

    async def adopt(self, turn: TurnInfo) -> bool:
        """Take over a turn whose process is gone. Raises UsageError if this one is unfit to run it."""
        await self._check_fit(turn, requested=True)
        return await self._journal.adopt(turn.turn_id)

    async def check_way(self, session_id: str) -> None:
        """Raises UsageError if the session is held up by a turn that this process cannot run."""
        if turns := await self._journal.open_turns(session_id):
            await self._check_fit(turns[0])

    async def _check_fit(self, turn: TurnInfo, *, requested: bool = False) -> None:
        would_resume = requested or (turn.status == "suspended" and not turn.killed)
        if not would_resume or (self.as_daemon and turn.by_daemon):
            return
        try:
            await check_can_resume(await self._journal.settings_of(turn.turn_id), self._settings, self._ports)
        except UsageError as error:
            fix = (
                "Start the daemon" if turn.by_daemon else "Run `agentd wait --standalone` with its own config"
            )
            raise UsageError(
                f"turn {turn.turn_id} cannot be resumed here: {error}. {fix}, or cancel it"
            ) from None

    def answers_for(self, turn: TurnInfo) -> bool:
        return turn.runner == "here" or (self.as_daemon and turn.by_daemon)

    def _has_own(self, turns: Sequence[TurnInfo]) -> bool:
        return any(map(self.answers_for, turns))


async def _leave(turn: Turn) -> Admission:
    return "leave"
