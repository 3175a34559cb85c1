"""The scheduler of a member. It starts nothing by itself: the dispatcher hands each session to a worker."""

import anyio
from anyio.abc import TaskGroup

from agentd.service.scheduler import Claim, Scheduler
from agentd.service.setup import Setup
from ports.cluster import Dispatcher, Membership, Role
from ports.errors import OwnershipLost, root_cause

_SWEEP_INTERVAL = {"door": 2.0, "worker": 10.0}  # seconds; there are many more workers
_LONGEST_SKIP = 32  # sweeps
_PUT_AWAY = 1.0


class ClusterScheduler(Scheduler):
    def __init__(
        self, setup: Setup, tasks: TaskGroup, dispatcher: Dispatcher, membership: Membership, role: Role
    ) -> None:
        super().__init__(setup, tasks, as_daemon=True)
        self._dispatcher, self._membership = dispatcher, membership
        self._resume_interval = _SWEEP_INTERVAL[role]
        self._sweeps_seen: dict[str, int] = {}

    def wake(self, session_id: str) -> None:
        self._dispatcher.wake(session_id)

    def remind(self, session_id: str) -> None:
        """Each signal would add to its workflow's history, and the sweep sees to what was missed."""

    async def resume_unfinished(self) -> int:
        """Repairs signals that were lost. One that only queues for a worker is tried ever less often."""
        seen = self._sweeps_seen
        self._sweeps_seen = {one: seen.get(one, 0) + 1 for one in await self._membership.unowned()}
        for session_id, times in self._sweeps_seen.items():
            if times.bit_count() == 1 or times % _LONGEST_SKIP == 0:
                self._dispatcher.ensure(session_id)
        return len(self._sweeps_seen)

    async def settle(self, session_id: str, claim: Claim | None = None) -> bool:
        try:
            return await super().settle(session_id, claim)
        except Exception as error:
            if isinstance(root_cause(error), OwnershipLost):  # to a worker, who does the rest
                return False
            raise

    async def until_put_away(self, session_id: str) -> None:
        with self._journal.watch(session_id) as changes, anyio.move_on_after(_PUT_AWAY):
            while not await self._journal.open_turns(session_id):
                if lease := await self._journal.claim(session_id):
                    await lease.abandon()
                    return
                await changes.wait()
