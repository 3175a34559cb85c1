"""Where a turn takes in the news of its session's jobs, and where it waits for them."""

from collections.abc import Callable, Collection
from functools import partial

import anyio

from adapters.background.job import Job
from adapters.background.register import Register
from adapters.common.lingering import is_steered, spare_seconds
from ports.background import BackgroundSettings
from ports.hooks import Moment
from ports.journal import Journal
from ports.modes import READING_MODES, Mode

_LEAVING_SECONDS = 5  # for a job to die, and its notice to be stored


def kill_for_mode(jobs: Collection[Job], mode: Mode) -> None:
    for job in jobs:
        job.kill(f"was killed because the mode changed to {mode}, so its work may be unfinished")


class BeforeStep:
    """A step starts with the news, and with no job that writes if the turn may only read."""

    name = "background"

    def __init__(self, register: Register) -> None:
        self._register = register

    def applies(self, moment: Moment) -> bool:
        if moment.point not in ("pre_session", "post_tool"):
            return False
        return any(
            job.is_leaving or _is_forbidden(job, moment) for job in self._register.of(moment.session_id)
        )

    async def fire(self, moment: Moment) -> None:
        jobs = self._register.of(moment.session_id)
        kill_for_mode([job for job in jobs if _is_forbidden(job, moment)], moment.settings.mode)
        await _queue_notices(jobs)


class BeforeEnding:
    """An answer waits for the turn's jobs. Their notices then make the turn take another step."""

    name = "background"

    def __init__(
        self, journal: Journal, register: Register, settings: Callable[[], BackgroundSettings]
    ) -> None:
        self._journal, self._register, self._settings = journal, register, settings

    def applies(self, moment: Moment) -> bool:
        if moment.point != "post_session" or spare_seconds(moment) <= 0:
            return False
        jobs = self._register.of(moment.session_id)
        return any(job.is_leaving for job in jobs) or bool(
            self._awaited(moment) and self._patience(moment) > 0
        )

    async def fire(self, moment: Moment) -> None:
        began = anyio.current_time()
        with anyio.move_on_after(self._patience(moment)):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._end_at_steer, moment, tasks.cancel_scope)
                for job in self._awaited(moment):
                    await job.until(partial(_needs_no_wait, job))
                tasks.cancel_scope.cancel()
        self._register.count_wait(moment.session_id, moment.turn_id, anyio.current_time() - began)
        await _queue_notices(self._register.of(moment.session_id))

    def _awaited(self, moment: Moment) -> list[Job]:
        jobs = self._register.of(moment.session_id)
        return [job for job in jobs if job.turn_id == moment.turn_id and not _needs_no_wait(job)]

    def _patience(self, moment: Moment) -> float:
        waited = self._register.waited(moment.session_id, moment.turn_id)
        return min(self._settings().wait_at_end - waited, spare_seconds(moment))

    async def _end_at_steer(self, moment: Moment, waiting: anyio.CancelScope) -> None:
        with self._journal.watch(moment.session_id) as changed:
            while not await is_steered(self._journal, moment):
                await changed.wait()
        waiting.cancel()


async def _queue_notices(jobs: Collection[Job]) -> None:
    leaving = [job for job in jobs if job.is_leaving]
    for job in leaving:
        job.hold(False)
    with anyio.move_on_after(_LEAVING_SECONDS):
        for job in leaving:
            await job.until_settled()


def _is_forbidden(job: Job, moment: Moment) -> bool:
    return moment.settings.mode in READING_MODES and job.writes and not job.ended


def _needs_no_wait(job: Job) -> bool:
    return job.ended or job.listening
