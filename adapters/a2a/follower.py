"""Following one pending task, until its session has been told how it came out."""

import time

import anyio
import structlog
from anyio import to_thread
from msgspec.structs import replace

from adapters.a2a import wording
from adapters.a2a.peer import Peer
from adapters.a2a.records import Handover, Records
from adapters.a2a.report import PeerError
from adapters.a2a.roster import Roster
from ports.bell import Bell
from ports.errors import AgentdError
from ports.events import NoticePosted
from ports.journal import Journal

log = structlog.get_logger()

SOURCE_PREFIX = "a2a:"
_FIRST_PAUSE, _GROWTH = 0.1, 1.5
_CANCEL_ATTEMPTS = 5


class Follower:
    """It polls, since a poll needs nothing of the agent but the task, and loses nothing in a restart."""

    def __init__(self, task: Handover, journal: Journal, records: Records, roster: Roster) -> None:
        self.task = task
        self._journal, self._records, self._roster = journal, records, roster
        self.has_looked = anyio.Event()
        self._woken = Bell()
        self._poll = anyio.CancelScope()
        self._leaving = False
        self._cancels = 0
        self._trouble = ""

    def wake(self, *, to_leave: bool = False) -> None:
        """Look at once at whether the task is still wanted."""
        self._leaving |= to_leave
        self._poll.cancel()
        self._woken.ring()

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            is_last, self._poll = self._leaving, anyio.CancelScope()
            try:
                if await self._step():
                    return
            except (AgentdError, OSError) as error:
                if self._trouble != (trouble := str(error)):
                    log.warning("cannot follow a remote task yet", task=self.task.id, reason=trouble)
                self._trouble = trouble
            self.has_looked.set()
            if is_last:
                return
            await self._woken.wait(pause := min(pause * _GROWTH, self._roster.settings.poll_interval))

    async def _step(self) -> bool:
        """Whether there is nothing more for this process to do."""
        peer = self._roster.peer_of(self.task)
        turn = await self._journal.turn(self.task.turn_id)
        if turn is None or not await to_thread.run_sync(self._records.is_pending, self.task):
            if peer:  # its session was deleted
                await self._cancel(peer, "")
        elif self.task.notice is not None:
            if not await self._post_unless_posted(self.task.notice):
                return False
        elif peer is None and time.time() < self.task.expires_at:
            return True  # a process with another config may follow it
        elif (notice := await self._news(peer, cancelled=turn.status == "cancelled")) is None:
            return False
        else:
            await self._store_and_post(notice)
        await to_thread.run_sync(self._records.settle, self.task)
        return True

    async def _news(self, peer: Peer | None, *, cancelled: bool) -> str | None:
        task = self.task
        if peer is None:
            return f"{wording.subject(task)} has an unknown outcome: agentd can no longer use that agent."
        if cancelled:
            return await self._cancel(peer, "its turn was cancelled")
        if time.time() >= task.expires_at:
            return await self._cancel(peer, "its task_timeout ran out")
        if self._leaving:
            return None
        with self._poll:
            try:
                report = await (await peer.remote()).look_up(task.remote_id)
            except PeerError as error:
                if error.gone:
                    return wording.explain(f"{wording.subject(task)} has an unknown outcome", error)
                raise
            if report.state != "working" and report.stamp != task.answered:
                return wording.describe(task, report, task.room)
        return None

    async def _cancel(self, peer: Peer, why: str) -> str:
        task = self.task
        given_up = f"{wording.subject(task)} was given up because {why}"
        self._cancels += 1
        try:
            report = await (await peer.remote()).cancel(task.remote_id)
        except PeerError as error:
            if not error.gone and self._cancels < _CANCEL_ATTEMPTS:
                raise
            return wording.explain(f"{given_up}, but could not be cancelled", error, "It may still run.")
        if report.state == "cancelled":
            return f"{given_up}, and was cancelled. Its work may be unfinished."
        if report.has_ended:
            return wording.describe(task, report, task.room)
        return f"{given_up}. The agent did not confirm the cancel, so it may still run."

    async def _store_and_post(self, notice: str) -> None:
        after = (await self._journal.session(self.task.session_id)).last_seq
        stored = replace(self.task, notice=notice, notice_after=after)
        await to_thread.run_sync(self._records.update, stored)
        self.task = stored
        await self._post(notice)

    async def _post_unless_posted(self, notice: str) -> bool:
        """After a crash or a failed write. False while that cannot be told, as it may be in the inbox."""
        session_id, after, source = self.task.session_id, self.task.notice_after, SOURCE_PREFIX + self.task.id
        if await self._journal.has_mail(session_id):
            return False
        while page := await self._journal.read(session_id, after):
            posted = (record.event for record in page if record.type == NoticePosted.type)
            if any(isinstance(event, NoticePosted) and event.source == source for event in posted):
                return True
            after = page[-1].seq
        await self._post(notice)
        return True

    async def _post(self, notice: str) -> None:
        await self._journal.post(self.task.session_id, NoticePosted("", SOURCE_PREFIX + self.task.id, notice))
