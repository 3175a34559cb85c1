"""Background commands, as the parts that plug into the loop."""

from collections.abc import Awaitable, Callable, Sequence

from anyio.abc import TaskGroup

from adapters.background.absent import CANCELLED, catch_up
from adapters.background.hooks import BeforeEnding, BeforeStep, kill_for_mode
from adapters.background.job import Job
from adapters.background.lost import LostJobs
from adapters.background.register import Register
from adapters.background.supervisor import Supervisor
from ports import events
from ports.background import BackgroundSettings, Jobs
from ports.errors import NotFound
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.modes import READING_MODES
from ports.records import Record
from ports.reminders import Reminder
from ports.tools import Tool
from ports.turns import Result

_WORK_BEGINS = (events.TurnStarted, events.TurnResumed)
_WORK_ENDS = (events.TurnEnded, events.TurnParked, events.TurnWaiting, events.TurnSuspended)


class Background:
    """Cancelling `tasks` kills every job."""

    def __init__(
        self,
        journal: Journal,
        settings: Callable[[], BackgroundSettings],
        tasks: TaskGroup,
        tools_for: Callable[[Jobs], Sequence[Tool]],
    ) -> None:
        self._register = register = Register()
        self._journal, self._lost = journal, LostJobs(journal, register)
        self._hooks = (BeforeStep(register), BeforeEnding(journal, register, settings))
        self.tools = tools_for(Supervisor(journal, register, settings, tasks))
        self.reminders: Sequence[Reminder] = (self._lost,)
        tasks.start_soon(register.keep_expiring)

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        if not self._register.of(moment.session_id):
            return ()
        return [hook for hook in self._hooks if hook.applies(moment)]

    def observe(self, session_id: str, record: Record) -> None:
        """To be called for every stored event."""
        if not (jobs := self._register.of(session_id)):
            return
        event = record.event
        for job in jobs:
            job.seen = record.seq
        if isinstance(event, _WORK_BEGINS + _WORK_ENDS):
            for job in jobs:
                job.hold(isinstance(event, _WORK_BEGINS))
        match event:
            case events.CancelRequested(turn_id) | events.TurnEnded(turn_id, Result(status="cancelled")):
                for job in jobs:
                    if job.turn_id == turn_id:
                        job.kill(CANCELLED)
            case events.ModeChanged(mode=mode) if mode in READING_MODES:
                kill_for_mode(jobs, mode)

    async def tend(self, has_moved: Callable[[str], Awaitable[bool]]) -> None:
        """For a worker. No other could read or stop a job, so it ends once its session is another's."""
        for session_id, jobs in self._register.unsettled().items():
            try:
                if await has_moved(session_id):
                    await self._discard(jobs)  # and the other's reminder tells the model
                else:
                    await catch_up(self._journal, session_id, jobs)
            except NotFound:
                await self.forget(session_id)

    async def forget(self, session_id: str) -> None:
        """Returns once the session has no process left."""
        self._lost.forget(session_id)
        await self._discard(list(self._register.of(session_id)))

    async def _discard(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            job.discard()
        for job in jobs:
            await job.until_settled()
            self._register.drop(job)
