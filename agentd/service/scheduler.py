"""Which sessions this process advances, and when. A session with nothing to do has no task."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TypeAlias

import anyio
import structlog
from anyio.abc import TaskGroup

from agentd.service.probation import Probation
from agentd.service.rechecks import check_can_resume
from agentd.service.session_cache import SessionCache
from agentd.service.setup import Setup
from agentd.service.turn_models import check_model
from agentd.service.workspace_queue import WorkspaceQueue
from ports.errors import AgentdError, NotFound, StorageError, UsageError, root_cause
from ports.journal import Lease, TurnInfo
from ports.values import new_id
from states.driver import advance
from states.projection import Turn
from states.session import Admission, Admit, Session

log = structlog.get_logger()

Claim: TypeAlias = Callable[[str], Awaitable[Lease | None]]

RECHECK = 1.0  # seconds; a process's death changes nothing in the journal, so it must be looked for
_LONGEST_PAUSE = 8


class Scheduler:
    _resume_interval = RECHECK

    def __init__(self, setup: Setup, tasks: TaskGroup, *, as_daemon: bool) -> None:
        self.setup, self.as_daemon = setup, as_daemon
        self._journal, self._tasks = setup.ports.journal, tasks
        self._runner = new_id("runner")
        self._slots = anyio.CapacityLimiter(setup.settings.limits.max_concurrent_turns)
        self.workspaces, self._probation = (
            WorkspaceQueue(self._journal, as_daemon=as_daemon),
            Probation(self._runner),
        )
        self.workspaces.enable(setup.settings.limits.exclusive_workspaces)
        self._serving: dict[str, anyio.Event] = {}
        self._woken: set[str] = set()
        self._owned: dict[Session, anyio.Event] = {}
        self._cache = SessionCache(self._journal)
        self._held_up: set[str] = set()
        self._failures: dict[str, Exception] = {}
        self.stopping = anyio.Event()
        self._journal.on_family_news(self.wake)

    def reconfigure(self, setup: Setup) -> None:
        """Running turns take the new ports at their next call."""
        self.setup = setup
        self._slots.total_tokens = setup.settings.limits.max_concurrent_turns
        self._cache.forget_encodings()
        self.workspaces.enable(setup.settings.limits.exclusive_workspaces)
        for session in self._owned:
            session.ports, session.folded.memo_context = setup.ports, None  # the dialect may have changed

    async def suspend(self) -> None:
        """Start no more turns, and return once each running one has reached a safe point."""
        self.stopping.set()
        for session in self._owned:
            session.stop_soon()
        while self._owned:
            await next(iter(self._owned.values())).wait()

    def forget(self, session_id: str) -> None:
        """Also what a failed write held, which may be too large to store even for a cancel."""
        self._cache.forget(session_id)
        self._held_up.discard(session_id)

    def wake(self, session_id: str) -> None:
        """Advance the session for as long as it has a turn that this process answers for."""
        self._woken.add(session_id)
        if session_id not in self._serving:
            self._serving[session_id] = anyio.Event()
            self._tasks.start_soon(self._serve, session_id)

    def remind(self, session_id: str) -> None:
        """Nothing is new, but somebody waits for it."""
        self.wake(session_id)

    @property
    def running(self) -> int:
        return self._slots.borrowed_tokens

    @property
    def has_room(self) -> bool:
        return self._slots.available_tokens > 0

    def has_unstored(self, session_id: str) -> bool:
        return self._cache.has_unstored(session_id)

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
            await anyio.sleep(self._resume_interval)
            with suppress(StorageError):  # whoever needs the journal meets the same error, and reports it
                await self.resume_unfinished()

    async def until_idle(self) -> None:
        while self._serving:
            await next(iter(self._serving.values())).wait()

    async def until_put_away(self, session_id: str) -> None:
        """A client hears that its turn has ended a moment before the session is released."""
        if (serving := self._serving.get(session_id)) and not await self._journal.open_turns(session_id):
            with anyio.move_on_after(RECHECK):  # another turn may come meanwhile
                await serving.wait()

    async def settle(self, session_id: str, claim: Claim | None = None) -> bool:
        """Act on a session's mail without running a turn. False if it has an owner, who then does."""
        with anyio.CancelScope(shield=True):
            return await self._advance(session_id, _leave, claim)
        return False

    async def wake_family(self, turn_id: str) -> None:
        """And those that it is queued behind. A standalone run raises what has stopped any of them."""
        pending, seen = [turn_id], set[str]()
        while pending:
            for turn in (kin.turn for kin in await self._journal.family(pending.pop())):
                if turn.has_ended or turn.turn_id in seen:
                    continue
                seen.add(turn.turn_id)
                if turn.turn_id != turn_id:
                    self.raise_if_failed(turn.session_id)
                    self.wake(turn.session_id)
                if turn.status == "queued":
                    ahead = (await self._journal.open_turns(turn.session_id))[:1]
                    pending += (head.turn_id for head in ahead if head.turn_id not in seen)

    async def _serve(self, session_id: str) -> None:
        pause = RECHECK
        try:
            while session_id in self._woken:
                self._woken.discard(session_id)
                try:
                    await self._work_through(session_id)
                except Exception as group:
                    error = root_cause(group)
                    if isinstance(error, NotFound):  # it has been deleted
                        continue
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
            while not self.stopping.is_set() and self._has_own(
                turns := await self._journal.open_turns(session_id)
            ):
                if turns[0].status in ("parked", "waiting"):
                    # So that the turns behind it are seen, and its children's news. A steer may wake it.
                    if await self._journal.has_mail(session_id) and await self.settle(session_id):
                        continue
                    return
                try:
                    await self._check_fit(turns[0])
                except UsageError as error:  # whoever waits is told why
                    if self.as_daemon and session_id not in self._held_up:
                        log.warning("a turn stays suspended", session_id=session_id, reason=str(error))
                    self._held_up.add(session_id)
                    return
                self._held_up.discard(session_id)
                for turn in turns:  # an earlier daemon's backlog is this one's now
                    if self.as_daemon and turn.by_daemon and turn.runner == "gone":
                        await self._journal.adopt(turn.turn_id)
                tend = partial(self._tend_family, turns[0])
                if turns[0].runner == "elsewhere":
                    await changes.wait(RECHECK)
                elif not (turns[0].killed or await self.workspaces.reserve(turns[0], changes, tend)):
                    return
                elif not await self.take_turn(turns[0]):
                    await changes.wait(RECHECK)

    async def _tend_family(self, turn: TurnInfo) -> None:
        """Its own child may have the workspace that it queues for, and need an answer before it can leave."""
        if await self._journal.has_mail(turn.session_id):
            await self.settle(turn.session_id)
        if not self.as_daemon:  # the answer may have come through another process
            await self.wake_family(turn.turn_id)

    async def take_turn(self, turn: TurnInfo, claim: Claim | None = None, patience: float = math.inf) -> bool:
        """One turn for one slot, so that a session with a long queue goes to the back of the line.

        False if the session has another owner, or no slot came free within `patience`.
        """
        try:
            async with AsyncExitStack() as held:
                with anyio.move_on_after(patience) as waiting:
                    await held.enter_async_context(self._slots)
                if waiting.cancelled_caught:
                    return False
                admit = partial(self._admit, turn)
                return self.stopping.is_set() or await self._advance(turn.session_id, admit, claim)
        finally:
            self.workspaces.may_be_free()
            await self._probation.leave(turn.session_id)

    async def _advance(self, session_id: str, admit: Admit, claim: Claim | None) -> bool:
        """False if the session has another owner."""
        lease = await (claim or self._journal.claim)(session_id)
        if lease is None:
            return False
        try:
            folded = await self._cache.recall(session_id, lease)
            await self._own(Session(session_id, folded, lease, self.setup.ports, admit, self._runner))
        finally:
            await lease.abandon()
        return True

    async def _own(self, session: Session) -> None:
        self._owned[session] = anyio.Event()
        try:
            await advance(session)
            while not (session.suspension.cancel_called or await session.lease.release()):
                await advance(session)
            self._cache.keep(session)
        except Exception:
            if session.write_error:  # after any other fault, what it remembers is in doubt
                self._cache.keep(session)
            raise
        finally:
            self._owned.pop(session).set()

    async def _admit(self, expected: TurnInfo, turn: Turn) -> Admission:
        if turn.id != expected.turn_id:
            return "leave"
        turns = await self._journal.open_turns(expected.session_id)
        head = next((info for info in turns if info.turn_id == turn.id), None)
        if self.stopping.is_set() or head is None or head.runner == "elsewhere" or not self._has_own(turns):
            return "leave"
        if head.status in ("parked", "waiting") and turn.waiting:
            return "leave"
        if head.killed:
            return "close"
        if expected.killed or (head.runner == "gone" and not await self.adopt(head)):
            return "leave"  # one that has been asked for meanwhile must wait its turn like any other
        return "run" if self._probation.admits(expected.session_id, turn) else "leave"

    async def adopt(self, turn: TurnInfo) -> bool:
        """Take over a turn whose process is gone. Raises UsageError if this one is unfit to run it."""
        await self._check_fit(turn, requested=True)
        if adopted := await self._journal.adopt(turn.turn_id):
            await self.wake_family(turn.turn_id)
        return adopted

    async def check_way(self, session_id: str) -> None:
        """Raises UsageError if the session is held up by a turn that this process cannot run."""
        if turns := await self._journal.open_turns(session_id):
            await self._check_fit(turns[0])

    async def _check_fit(self, turn: TurnInfo, *, requested: bool = False) -> None:
        would_resume = requested or (turn.status == "suspended" and not turn.killed)
        if not would_resume:
            return
        settings, own = await self._journal.settings_of(turn.turn_id), self.as_daemon and turn.by_daemon
        here = self.setup.settings.cluster.member_host
        if here and not self.as_daemon and settings.pinned_to not in (None, here):
            raise UsageError(
                f"turn {turn.turn_id} cannot be resumed here: its files are on host {settings.pinned_to}."
                " Start a worker or wait for it there, or cancel it"
            )
        try:
            if own:  # its config is the operator's word, but a key that is missing is no decision
                await check_model(settings, self.setup.ports)
            else:
                await check_can_resume(settings, self.setup.settings, self.setup.ports)
            if not here:  # outside a cluster, a family is taken over whole
                for kin in await self._journal.family(turn.root or turn.turn_id):
                    if kin.turn.runner == "gone" and not kin.turn.has_ended:
                        await check_model(await self._journal.settings_of(kin.turn.turn_id), self.setup.ports)
        except UsageError as error:
            elsewhere = (
                "Start the daemon" if turn.by_daemon else "Run `agentd wait --standalone` with its own config"
            )
            fix = "Mend that and reload the daemon" if own else elsewhere
            raise UsageError(
                f"turn {turn.turn_id} cannot be resumed here: {error}. {fix}, or cancel it"
            ) from None

    def answers_for(self, turn: TurnInfo) -> bool:
        return turn.runner == "here" or (self.as_daemon and turn.by_daemon)

    def _has_own(self, turns: Sequence[TurnInfo]) -> bool:
        return any(map(self.answers_for, turns))


async def _leave(turn: Turn) -> Admission:
    return "leave"
