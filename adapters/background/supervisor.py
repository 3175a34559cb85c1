"""The jobs port: each job is a task here, so it outlives the call and the turn that started it."""

from collections.abc import Callable, Sequence

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from adapters.background.job import Job
from adapters.background.ledger import keep_for
from adapters.background.notices import notify
from adapters.background.register import Register
from ports.background import BackgroundSettings
from ports.journal import Journal
from ports.sandbox import Command, Sandbox
from ports.tools import ToolError, ToolOutput

FIRST_LOOK_SECONDS = 0.5  # a command that ends within this is reported by the call that started it


class Supervisor:
    def __init__(
        self,
        journal: Journal,
        register: Register,
        settings: Callable[[], BackgroundSettings],
        tasks: TaskGroup,
    ) -> None:
        self._journal, self._register, self._settings, self._tasks = journal, register, settings, tasks

    async def start(
        self, session_id: str, turn_id: str, line: str, command: Command, sandbox: Sandbox
    ) -> ToolOutput:
        if self._tasks.cancel_scope.cancel_called:
            raise ToolError("Not started: agentd is stopping.")
        limits, job = self._settings(), Job(session_id, turn_id, line, writes=command.workspace.writable)
        self._register.add(job, limits)
        command = replace(command, timeout=min(command.timeout, limits.max_seconds))
        self._tasks.start_soon(self._see_through, job, command, sandbox)
        with job.attended():
            try:
                with anyio.move_on_after(FIRST_LOOK_SECONDS):
                    await job.until(lambda: job.ended or job.listening)
            except anyio.get_cancelled_exc_class():
                job.discard()  # the model never learns its id
                raise
            if job.ended:
                return _report(job)
        # Its output stays unread, for `until` to find.
        return ToolOutput(f"Started {job.id}. You will be told when it ends.", keep=keep_for(job))

    async def read(self, session_id: str, job_id: str, wait: float, until: str) -> ToolOutput:
        job, printed = self._find(session_id, job_id), False
        with job.attended():
            with anyio.move_on_after(wait):
                if until:
                    printed = await job.until_printed(until.encode())
                else:
                    await job.until(lambda: job.ended)
            return _report(job, " The text has not appeared in its new output." * bool(until and not printed))

    async def stop(self, session_id: str, job_id: str) -> ToolOutput:
        job = self._find(session_id, job_id)
        with job.attended():
            job.kill("was stopped")
            await job.until(lambda: job.ended)
            return replace(_report(job), is_error=False)

    def listing(self, session_id: str) -> Sequence[str]:
        return [f"{job.id} ({job.label}) {job.state}" for job in self._register.of(session_id)]

    async def _see_through(self, job: Job, command: Command, sandbox: Sandbox) -> None:
        try:
            await job.run(command, sandbox)
            await notify(self._journal, job)
        finally:
            self._register.retire(job)

    def _find(self, session_id: str, job_id: str) -> Job:
        if job := self._register.get(session_id, job_id):
            return job
        known = ", ".join(job.id for job in list(self._register.of(session_id))[-10:]) or "none"
        raise ToolError(
            f"There is no job {job_id!r:.60}. One that ended long ago, or under an earlier agentd process, "
            f"is forgotten. This session's latest jobs: {known}."
        )


def _report(job: Job, remark: str = "") -> ToolOutput:
    job.told |= job.ended
    output = job.output.take(final=job.ended).removesuffix("\n")
    status = f"[{job.id} {job.state}.{remark}{'' if output else ' No new output.'}]"
    text = f"{output}\n{status}" if output else status
    return ToolOutput(text, is_error=job.failed, keep=keep_for(job) if job.ended else None)
