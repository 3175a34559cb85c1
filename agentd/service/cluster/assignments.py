"""What a worker does with a session that it is handed: one turn of it, or else say who should."""

from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup
from msgspec import Struct, field

from agentd.service.cluster.roll_call import RollCall
from agentd.service.hosts import host_of_worktrees
from agentd.service.scheduler import RECHECK, Scheduler
from ports.cluster import Assignment, Membership, Relay, Verdict
from ports.errors import AgentdError, NotFound, OwnershipLost, StorageError, root_cause
from ports.journal import TurnInfo

log = structlog.get_logger()

_ASLEEP = ("parked", "waiting")
_SLOT_PATIENCE = 2  # seconds; its three queues can together hand a worker more than it has room for
_DECLINED = Verdict("again", declined=True)


class _Run(Struct):
    ended: anyio.Event = field(default_factory=anyio.Event)
    verdict: Verdict = _DECLINED


class Assignments:
    def __init__(
        self, scheduler: Scheduler, membership: Membership, relay: Relay, host: str, tasks: TaskGroup
    ) -> None:
        self._roll_call = RollCall(relay, membership.name)
        self._scheduler, self._membership, self._host, self._tasks = scheduler, membership, host, tasks
        self._journal = scheduler.setup.ports.journal
        self._runs: dict[str, _Run] = {}

    async def work(self, assignment: Assignment) -> Verdict:
        """Cancelling this leaves the turn running, until it ends or another worker fences this one."""
        if earlier := self._runs.get(assignment.session_id):
            await earlier.ended.wait()
            return _DECLINED if earlier.verdict.declined else Verdict("again")  # it may have missed news
        if self._scheduler.stopping.is_set():
            return _DECLINED
        run = self._runs[assignment.session_id] = _Run()
        self._tasks.start_soon(self._carry_out, assignment, run)
        await run.ended.wait()
        return run.verdict

    async def _carry_out(self, assignment: Assignment, run: _Run) -> None:
        try:
            verdict = await self._attempt(assignment)
            while verdict is None:
                await anyio.sleep(RECHECK)
                verdict = await self._attempt(assignment)
            run.verdict = verdict
        finally:
            del self._runs[assignment.session_id]
            run.ended.set()

    async def _attempt(self, assignment: Assignment) -> Verdict | None:
        """No error leaves this, since its text would be kept in the dispatcher's history. None: try again."""
        try:
            return await self._advance(assignment)
        except Exception as group:
            error, session_id = root_cause(group), assignment.session_id
            if isinstance(error, NotFound):  # it has been deleted
                return Verdict("rest")
            if isinstance(error, OwnershipLost):
                log.warning("fenced", session_id=session_id, reason=str(error))
                self._scheduler.forget(session_id)  # what it could not store would be kept for good
                return Verdict("later")
            trace = None if isinstance(error, AgentdError) else error
            log.error("cannot advance", session_id=session_id, error=str(error), exc_info=trace)
            # Only this worker has the reply or the result that it could not store.
            stays = isinstance(error, StorageError) and self._scheduler.has_unstored(session_id)
            return (
                None if stays and not self._scheduler.stopping.is_set() else Verdict("later", declined=True)
            )

    async def _advance(self, assignment: Assignment) -> Verdict:
        scheduler, session_id = self._scheduler, assignment.session_id
        claim = partial(self._membership.take_over, stamp=assignment.stamp)
        in_passing = partial(claim, to_run=False)
        if (head := await self._head(session_id)) is None:
            return Verdict("rest")
        if head.status in _ASLEEP:  # so that the turns behind it are seen, and its children's news
            return Verdict("again" if await scheduler.settle(session_id, in_passing) else "later")
        if head.runner == "elsewhere":
            return Verdict("later")
        if elsewhere := await self._better_place(assignment, head):
            return elsewhere
        if not (head.killed or await scheduler.workspaces.try_reserve(head)):
            if await self._journal.has_mail(session_id):
                await scheduler.settle(session_id, in_passing)
            return Verdict("later")
        await scheduler.take_turn(head, claim, _SLOT_PATIENCE)
        if (now := await self._head(session_id)) is None:
            return Verdict("rest")
        if scheduler.stopping.is_set():
            return _DECLINED
        return Verdict("later" if now == head else "again")

    async def _head(self, session_id: str) -> TurnInfo | None:
        """None if there is nothing for the cluster to do."""
        turns = await self._journal.open_turns(session_id)
        if not any(map(self._scheduler.answers_for, turns)):
            return None
        if turns[0].status in _ASLEEP and not await self._journal.has_mail(session_id):
            return None
        return turns[0]

    async def _better_place(self, assignment: Assignment, turn: TurnInfo) -> Verdict | None:
        host = (await self._journal.settings_of(turn.turn_id)).pinned_to
        host = host or await host_of_worktrees(self._journal, turn.turn_id)
        if host not in (None, self._host):
            return Verdict("again", host, declined=assignment.terms != "open")
        if assignment.terms == "offer" and not self._scheduler.has_room:
            return Verdict("again", host, declined=True)
        # The last one has the session in memory, and any jobs that it left running.
        if assignment.terms == "open":
            last = await self._membership.last_worker(turn.session_id)
            if last is None or last == self._membership.name:
                return None
            # Temporal has lost touch with it in mid-turn. If that is Temporal's fault, it can go on.
            if turn.status != "running" or await self._roll_call.answers(last):
                return Verdict("again", host, worker=last)
        return None
