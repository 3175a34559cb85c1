"""The two moments at which a turn waits for its session's jobs."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import anyio

from adapters.background.job import Job
from adapters.background.register import Register
from ports.background import BackgroundSettings
from ports.hooks import Moment
from ports.journal import Journal
from ports.modes import READING_MODES, Mode

_LEAVING_SECONDS = 5  # for a job to die, and its notice to be stored
# The part of a turn's time limit that is left for the step that takes the news in.
_RESERVED_SECONDS, _RESERVED_SHARE = 15, 0.25


def kill_for_mode(jobs: Collection[Job], mode: Mode) -> None:
    for job in jobs:
        job.kill(f"was killed because the mode changed to {mode}, so its work may be unfinished")


class BeforeWork:
    """A turn that may only read has no job that writes, and a new turn starts with the news."""

    name = "background"

    def __init__(self, register: Register) -> None:
        self._register = register

    def applies(self, moment: Moment) -> bool:
        if moment.point == "pre_session" and self._leaving(moment):
            return True
        return moment.point in ("pre_session", "pre_stream") and bool(self._forbidden(moment))

    async def fire(self, moment: Moment) -> None:
        kill_for_mode(self._forbidden(moment), moment.settings.mode)
        with anyio.move_on_after(_LEAVING_SECONDS):
            for job in self._leaving(moment):
                await job.until_settled()

    def _leaving(self, moment: Moment) -> list[Job]:
        return [job for job in self._register.of(moment.session_id) if job.is_leaving]

    def _forbidden(self, moment: Moment) -> list[Job]:
        if moment.settings.mode not in READING_MODES:
            return []
        return [job for job in self._register.of(moment.session_id) if job.writes and not job.ended]


class BeforeEnding:
    """An answer waits for the turn's jobs. Their notices then make the turn take another step."""

    name = "background"

    def __init__(
        self, journal: Journal, register: Register, settings: Callable[[], BackgroundSettings]
    ) -> None:
        self._journal, self._register, self._settings = journal, register, settings

    def applies(self, moment: Moment) -> bool:
        return moment.point == "post_session" and bool(self._awaited(moment)) and self._patience(moment) > 0

    async def fire(self, moment: Moment) -> None:
        began = anyio.current_time()
        with anyio.move_on_after(self._patience(moment)):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._end_at_steer, moment, tasks.cancel_scope)
                while awaited := self._awaited(moment):
                    await awaited[0].until(partial(_needs_no_wait, awaited[0]))
                tasks.cancel_scope.cancel()
        self._register.count_wait(moment.session_id, moment.turn_id, anyio.current_time() - began)

    def _awaited(self, moment: Moment) -> Sequence[Job]:
        return [
            job
            for job in self._register.of(moment.session_id)
            if job.is_leaving or (job.turn_id == moment.turn_id and not _needs_no_wait(job))
        ]

    def _patience(self, moment: Moment) -> float:
        limits = moment.settings.limits
        if moment.steps >= limits.max_steps:
            return 0  # the model could not be told
        reserved = max(_RESERVED_SECONDS, _RESERVED_SHARE * (limits.timeout or 0))
        waited = self._register.waited(moment.session_id, moment.turn_id)
        return min(self._settings().wait_at_end - waited, moment.seconds_left - reserved)

    async def _end_at_steer(self, moment: Moment, waiting: anyio.CancelScope) -> None:
        with self._journal.watch(moment.session_id) as changed:
            while not await self._is_steered(moment):
                await changed.wait()
        waiting.cancel()

    async def _is_steered(self, moment: Moment) -> bool:
        turns = await self._journal.open_turns(moment.session_id)
        return any(turn.host == moment.turn_id and turn.status == "queued" for turn in turns)


def _needs_no_wait(job: Job) -> bool:
    return job.settled or (job.listening and not job.is_leaving)
