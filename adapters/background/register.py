"""Which jobs this process has, and how long it keeps those that have ended."""

import math
from collections.abc import Collection

import anyio

from adapters.background.job import Job
from ports.background import BackgroundSettings
from ports.bell import Bell
from ports.tools import ToolError

KEPT_JOBS = 256
KEPT_BYTES = 16 * 1024 * 1024
KEPT_SECONDS = 3600


class Register:
    def __init__(self) -> None:
        self._sessions: dict[str, dict[str, Job]] = {}
        # A job whose notice cannot be stored keeps its place, so a full disk cannot make them pile up.
        self._unsettled = 0
        self._expiries: dict[Job, float] = {}  # of the settled, oldest first
        self._retired = Bell()
        self._waits: dict[
            str, tuple[str, float]
        ] = {}  # by session, the latest turn that waited, and how long

    def of(self, session_id: str) -> Collection[Job]:
        jobs = self._sessions.get(session_id)
        return jobs.values() if jobs else ()

    def unsettled(self) -> dict[str, list[Job]]:
        """By session."""
        found = {one: [job for job in self.of(one) if not job.settled] for one in self._sessions}
        return {session_id: jobs for session_id, jobs in found.items() if jobs}

    def get(self, session_id: str, job_id: str) -> Job | None:
        return self._sessions.get(session_id, {}).get(job_id)

    def add(self, job: Job, limits: BackgroundSettings) -> None:
        running = [other.id for other in self.of(job.session_id) if not other.ended]
        if len(running) >= limits.max_per_session:
            raise ToolError(
                f"Not started: this session is at its limit of {limits.max_per_session} jobs "
                f"(background.max_per_session). Stop or wait for one of {', '.join(running)}."
            )
        if self._unsettled >= limits.max_total:
            raise ToolError(
                f"Not started: agentd is at its limit of {limits.max_total} jobs over all sessions "
                "(background.max_total). Run it in the foreground, or try again later."
            )
        self._sessions.setdefault(job.session_id, {})[job.id] = job
        self._unsettled += 1

    def retire(self, job: Job) -> None:
        job.settle()
        self._unsettled -= 1
        self._expiries[job] = anyio.current_time() + KEPT_SECONDS
        while len(self._expiries) > KEPT_JOBS or sum(len(one.output) for one in self._expiries) > KEPT_BYTES:
            self.drop(next(iter(self._expiries)))
        self._retired.ring()

    def drop(self, job: Job) -> None:
        """Only a settled job can be dropped."""
        if self._expiries.pop(job, None) is not None:
            del self._sessions[job.session_id][job.id]
            if not self._sessions[job.session_id]:
                del self._sessions[job.session_id]
                self._waits.pop(job.session_id, None)

    def waited(self, session_id: str, turn_id: str) -> float:
        waiter, seconds = self._waits.get(session_id, (turn_id, 0))
        return seconds if waiter == turn_id else 0

    def count_wait(self, session_id: str, turn_id: str, seconds: float) -> None:
        if session_id in self._sessions:
            self._waits[session_id] = (turn_id, self.waited(session_id, turn_id) + seconds)

    async def keep_expiring(self) -> None:
        while True:
            now = anyio.current_time()
            for job in [job for job, expiry in self._expiries.items() if expiry <= now]:
                self.drop(job)
            await self._retired.wait(next(iter(self._expiries.values()), math.inf) - now)
