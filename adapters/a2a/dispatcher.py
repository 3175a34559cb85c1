"""Hands tasks over, and sees that each pending one has a follower."""

import math
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup

from adapters.a2a.follower import Follower
from adapters.a2a.peer import Peer
from adapters.a2a.records import Handover, Records
from adapters.a2a.report import PeerError, Report
from adapters.a2a.roster import Roster
from ports.journal import Journal
from ports.tools import ToolContext

log = structlog.get_logger()

MOST_FOLLOWED = 256  # each holds a descriptor
_NOTICE_BYTES = 8000
_CLOSING_SECONDS = 3  # to store a task that was being sent, or to pass a cancel on
_SWEEP_SECONDS = 30


@dataclass(slots=True)
class _Sending:
    done: anyio.Event = field(default_factory=anyio.Event)
    outcome: tuple[Handover, Report] | PeerError = field(default_factory=lambda: PeerError("agentd failed"))


class Dispatcher:
    def __init__(self, journal: Journal, records: Records, roster: Roster, tasks: TaskGroup) -> None:
        self._journal, self._records, self._roster, self._tasks = journal, records, roster, tasks
        self._followers: dict[str, Follower] = {}
        self._scopes: set[anyio.CancelScope] = set()
        self._deadline = math.inf
        self._closed = anyio.Event()

    @property
    def is_full(self) -> bool:
        return len(self._followers) >= MOST_FOLLOWED

    async def hand_over(
        self, peer: Peer, text: str, to: Report | None, context: ToolContext
    ) -> tuple[Handover, Report]:
        """Raises PeerError. It goes on if the caller is cancelled, or nobody could cancel the task."""
        await peer.remote()  # importing takes a while, and until then a cancel sends nothing
        sending = _Sending()
        self._start(partial(self._send, peer, text, to, context, sending))
        await sending.done.wait()
        if isinstance(sending.outcome, PeerError):
            raise sending.outcome
        return sending.outcome

    async def pick_up(self, session_id: str | None = None) -> list[Handover]:
        """Follow the pending tasks that no process does. Returns all that are pending."""
        pending = await to_thread.run_sync(self._records.pending, session_id)
        for task in pending:
            can_act = self._roster.peer_of(task) or time.time() >= task.expires_at
            if can_act and task.id not in self._followers and not self.is_full:
                await self._adopt(task)
        return pending

    async def catch_up(self, session_id: str) -> None:
        """Returns once each pending task has been looked at. A short run would otherwise end before that."""
        for task in await self.pick_up(session_id):
            if follower := self._followers.get(task.id):
                await follower.has_looked.wait()

    async def keep_sweeping(self) -> None:
        """For what an earlier daemon, or a standalone run, has left."""
        while not self._closed.is_set():
            self._start(self.pick_up)
            with anyio.move_on_after(_SWEEP_SECONDS):
                await self._closed.wait()

    def reconsider(self, session_id: str) -> None:
        """After a cancel or a deletion."""
        for follower in self._followers.values():
            if follower.task.session_id == session_id:
                follower.wake()
        self._start(partial(self.pick_up, session_id))

    async def forget(self, session_id: str) -> None:
        pending = await to_thread.run_sync(self._records.pending, session_id)
        claimed = [(task, await to_thread.run_sync(self._records.claim, task)) for task in pending]
        await to_thread.run_sync(self._records.erase, session_id)
        for task, lock in claimed:
            if lock:
                self._follow(task, lock)
        self.reconsider(session_id)

    def close(self) -> None:
        self._deadline = anyio.current_time() + _CLOSING_SECONDS
        self._closed.set()
        for scope in self._scopes:
            scope.deadline = self._deadline
        for follower in self._followers.values():
            follower.wake(to_leave=True)

    def _start(self, work: Callable[[], Awaitable[object]]) -> None:
        self._tasks.start_soon(self._sheltered, work)

    async def _sheltered(self, work: Callable[[], Awaitable[object]]) -> None:
        """Only `close` cuts it short."""
        with anyio.CancelScope(shield=True, deadline=self._deadline) as scope:
            self._scopes.add(scope)
            try:
                await work()
            except Exception as error:  # one task must not take the others, and the daemon, with it
                log.error("work on a remote task failed", exc_info=error)
            finally:
                self._scopes.discard(scope)

    async def _send(
        self, peer: Peer, text: str, to: Report | None, context: ToolContext, sending: _Sending
    ) -> None:
        try:
            report = await (await peer.remote()).send(text, context.call_id, to, context.traceparent)
            answered = to.stamp if to and not to.has_ended else ""
            if answered and report.stamp == answered:  # the question again: it has yet to read the answer
                report = Report("working", "", report.remote_id, report.context_id)
            task = Handover(
                id=f"task_{secrets.token_hex(6)}",
                session_id=context.session_id,
                turn_id=context.turn_id,
                agent=peer.name,
                url=peer.settings.url,
                remote_id=report.remote_id,
                context_id=report.context_id,
                expires_at=time.time() + peer.settings.task_timeout,
                room=min(context.room, _NOTICE_BYTES),
                answered=answered,
            )
            create = partial(self._records.create, task, pending=report.state == "working")
            if lock := await to_thread.run_sync(create):
                self._follow(task, lock)
            sending.outcome = task, report
        except PeerError as error:
            sending.outcome = error
        except OSError as error:
            sending.outcome = PeerError(
                f"it took the task, but agentd could not store that ({error.strerror})"
            )
        finally:
            sending.done.set()

    async def _adopt(self, task: Handover) -> None:
        if lock := await to_thread.run_sync(self._records.claim, task):
            with ExitStack() as held:
                held.enter_context(lock)
                # Its last follower may have stored a notice since it was read.
                latest = await to_thread.run_sync(self._records.find, task.session_id, task.id)
                self._follow(latest or task, lock)
                held.pop_all()

    def _follow(self, task: Handover, lock: BinaryIO) -> None:
        follower = self._followers[task.id] = Follower(task, self._journal, self._records, self._roster)
        if self._closed.is_set():
            follower.wake(to_leave=True)

        async def follow() -> None:
            with lock:
                try:
                    await follower.run()
                finally:
                    del self._followers[task.id]
                    follower.has_looked.set()

        self._start(follow)
