"""The reminder that tells the model, once, of jobs that died with an earlier process."""

from collections.abc import Sequence

from adapters.background.ledger import LOST_JOBS, Ledger, is_named
from adapters.background.register import Register
from ports.hooks import Moment
from ports.journal import Journal
from ports.messages import Message
from ports.reminders import Said

_CACHED_LEDGERS = 1024
# By either, the earlier process's notices have left the inbox. A turn that was waiting for its jobs
# resumes at the second.
_POINTS = ("pre_stream", "post_session")
_ADVICE = (
    "Jobs end with the agentd process that started them, or when the session moves to another worker. "
    "Check the effects before repeating one."
)


class LostJobs:
    name = LOST_JOBS

    def __init__(self, journal: Journal, register: Register) -> None:
        self._journal, self._register = journal, register
        self._ledgers: dict[str, Ledger] = {}  # the least recently used first

    async def due(self, moment: Moment, history: Sequence[Message], last: Said | None) -> str | None:
        if moment.point not in _POINTS or (kept := moment.kept.get("bash")) is None:
            return None
        session_id, ledger = moment.session_id, self._ledger(moment.session_id)
        if ledger.as_of != kept or self._foreign(session_id, ledger):
            await ledger.catch_up(self._journal, session_id)
            ledger.as_of = kept
        lines = [
            f"Background {job_id} ({label}) is gone, and its outcome is unknown."
            for job_id, (turn_id, label) in self._foreign(session_id, ledger).items()
            if not (last and is_named(job_id, last.text))  # that note may not be stored yet
            and not await self._may_run_elsewhere(turn_id)
        ]
        if not lines:
            return None
        return "\n".join([*lines, _ADVICE])

    def forget(self, session_id: str) -> None:
        self._ledgers.pop(session_id, None)

    def _ledger(self, session_id: str) -> Ledger:
        ledger = self._ledgers[session_id] = self._ledgers.pop(session_id, Ledger())
        if len(self._ledgers) > _CACHED_LEDGERS:
            del self._ledgers[next(iter(self._ledgers))]
        return ledger

    def _foreign(self, session_id: str, ledger: Ledger) -> dict[str, tuple[str, str]]:
        return {job: entry for job, entry in ledger.open.items() if not self._register.get(session_id, job)}

    async def _may_run_elsewhere(self, turn_id: str) -> bool:
        """As a daemon's job does, while a standalone turn has its session. Another worker's is killed."""
        turn = await self._journal.turn(turn_id)
        return turn is not None and turn.runner == "elsewhere"
