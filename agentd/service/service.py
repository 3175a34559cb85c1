"""The operations that agentd offers. A front door only translates to and from these."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Literal

import anyio
from msgspec.structs import replace

from agentd.service import insight
from agentd.service.acceptance import (
    check_defaults,
    gate_settings,
)
from agentd.service.agents import AgentDesk
from agentd.service.attendance import Attendance
from agentd.service.choices import Choices, choices_for
from agentd.service.console import ConsoleDoor
from agentd.service.decisions import Decisions
from agentd.service.feed import Deliver, Item, LiveFeed, Subscription
from agentd.service.histories import history_of
from agentd.service.housekeeping import Housekeeping
from agentd.service.intake import Intake, existing_turn
from agentd.service.layers import LayeredBounds
from agentd.service.requests import TurnRequest
from agentd.service.scheduler import RECHECK, Scheduler
from agentd.service.setup import Setup
from agentd.service.trust import Trusted, grant_trust, revoke_trust
from agentd.service.waiters import Waiters
from agentd.settings import Settings
from ports.bundle import Ports
from ports.errors import Conflict, StorageError, UsageError, root_cause
from ports.events import ApprovalDecided, PromptDelivered
from ports.feed import Delta
from ports.journal import Approval, SessionFilter, SessionInfo, Submission, Swap, TurnInfo
from ports.messages import Message
from ports.modes import Mode
from ports.records import Record
from ports.sandbox import SandboxStatus
from ports.telemetry import Metrics
from ports.turns import Result
from ports.values import JsonObject, Value


class Started(Value, frozen=True):
    session_id: str
    turn_id: str
    replayed: bool


class Service:
    def __init__(
        self, scheduler: Scheduler, feed: LiveFeed, attendance: Attendance, housekeeping: Housekeeping
    ) -> None:
        self.decisions, self.housekeeping = Decisions(scheduler, attendance), housekeeping
        self.agents = AgentDesk(scheduler)
        self.console: ConsoleDoor | None = None  # a daemon sets it
        self.journal_place: str | None = None  # and this
        self.waiters = Waiters(scheduler.setup.ports.journal)
        self._intake = Intake(scheduler, attendance)
        self.lineage, self._journal = scheduler.setup.ports.lineage, scheduler.setup.ports.journal
        self._scheduler, self._feed, self._attendance = scheduler, feed, attendance

    @property
    def settings(self) -> Settings:
        return self._scheduler.setup.settings

    @property
    def layers(self) -> LayeredBounds:
        return self._scheduler.setup.layers

    @property
    def metrics(self) -> Metrics | None:
        return self._scheduler.setup.metrics

    @property
    def setup(self) -> Setup:
        return self._scheduler.setup

    @property
    def ports(self) -> Ports:
        return self._scheduler.setup.ports

    @property
    def running_here(self) -> int:
        return self._scheduler.running

    async def resume_unfinished(self) -> int:
        """Go on with what earlier daemons left. Returns the number of sessions."""
        return await self._scheduler.resume_unfinished()

    async def check_defaults(self) -> None:
        """Raises UsageError if a turn that chooses nothing for itself would be refused."""
        await check_defaults(self.settings, self.ports)

    async def start(
        self, request: TurnRequest, *, attended: bool = False, swaps: Sequence[Swap] = ()
    ) -> Started:
        """Accept a turn. It is on disk when this returns. If `attended`, subscribe with `attend` next."""
        # A repeat is looked for first: it must be answered even if its cwd or key is gone by now.
        earlier = await self._journal.turn(request.turn_id) if request.turn_id else None
        if earlier is None:
            submission = replace(await self._intake.accept(request, attended), swaps=tuple(swaps))
            earlier = await self.submit(submission)
            if earlier is None:
                return Started(submission.session_id, submission.accepted.turn_id, replayed=False)
        same_session = request.session_id in (None, earlier.session_id)
        if earlier.fingerprint != request.fingerprint() or not same_session:
            raise Conflict(
                f"turn {earlier.turn_id!r} exists with another request; repeat it exactly, or use a new id"
            )
        await self._see_to(earlier)
        return Started(earlier.session_id, earlier.turn_id, replayed=True)

    async def steer(
        self, session_id: str, text: str, turn_id: str | None = None, *, mid_run: bool = False
    ) -> Started:
        """Add to that turn, or the current one. If it completes first, this runs next, with its settings.

        With `mid_run`, it is refused if the model could only take it in after it has answered.
        """
        submission = await self._intake.steer(session_id, text, turn_id, mid_run=mid_run)
        await self.submit(submission)
        return Started(session_id, submission.accepted.turn_id, replayed=False)

    async def wait(self, turn_id: str) -> Result:
        """The result, once the turn ends or parks. A turn whose process is gone is resumed here."""
        session_id = (turn := await self.turn(turn_id)).session_id
        if turn.status == "parked":
            await self.decisions.sweep()
        with self._journal.watch(session_id) as changes:
            while (turn := await self.turn(turn_id)).result is None:
                self._scheduler.raise_if_failed(session_id)
                await self._see_to(turn)
                if turn.status != "running":
                    await self._scheduler.check_way(session_id)
                await changes.wait(self._recheck_interval(turn))
        return turn.result

    async def until_unparked(self, turn_id: str) -> TurnInfo:
        """It only looks, and so resumes nothing."""
        with self._journal.watch((await self.turn(turn_id)).session_id) as changes:
            while (turn := await self.turn(turn_id)).status == "parked":
                await changes.wait(RECHECK)
        return turn

    async def cancel(self, turn_id: str) -> TurnInfo:
        """Ask for the turn to end. The request is on disk when this returns."""
        turn = await self.turn(turn_id)
        if not turn.has_ended:
            await self._journal.request_cancel(turn_id)
            try:
                await self._scheduler.settle(turn.session_id)
            except StorageError:
                self._scheduler.forget(turn.session_id)
                await self._scheduler.settle(turn.session_id)
            self._scheduler.wake(turn.session_id)  # for the turns behind it
        return await self.turn(turn_id)

    async def decide(
        self,
        approval_id: str,
        decision: Literal["allow", "deny"],
        by: str,
        message: str = "",
        *,
        scope: Literal["once", "session"] = "once",
        mode: Mode | None = None,
    ) -> ApprovalDecided:
        """Returns the decision that stands, which is the first."""
        approval = await self._journal.approval(approval_id)
        decided = ApprovalDecided(approval.turn_id, approval_id, decision, by, message, scope, mode)
        standing = await self.decisions.decide(approval, decided)
        turn = await self.turn(approval.turn_id)
        # Any other standalone process is about to exit: `wait` resumes the turn.
        if self._scheduler.as_daemon or turn.runner == "here":
            with suppress(UsageError):  # the decision stands, and `wait` says why the turn does not go on
                await self._see_to(turn, has_news=True)
        return standing

    async def change_mode(self, session_id: str, name: str, by: str) -> SessionInfo:
        """For its unfinished turns from their next call, and for later turns that name no mode."""
        await self.decisions.change_mode(session_id, name, by)
        return await self._journal.session(session_id)

    async def explain(self, request: TurnRequest, tool: str, arguments: JsonObject) -> insight.Explanation:
        """What the gate would say of that call, in a turn started with that request."""
        settings = await gate_settings(request, self.settings, self.ports)
        return await insight.explain(self.ports, settings, tool, arguments)

    async def choices(self, request: TurnRequest | None = None) -> Choices:
        return await choices_for(request, self.settings, self.ports)

    async def prompt(self, request: TurnRequest) -> insight.PromptParts:
        return await insight.prompt_parts(self.ports, await gate_settings(request, self.settings, self.ports))

    async def trust(self, directory: str) -> Trusted:
        return await grant_trust(self._scheduler.setup, directory)

    async def revoke(self, directory: str) -> bool:
        return await revoke_trust(self._scheduler.setup, directory)

    def subscribe(self, session_id: str, *, deltas: bool = True, attend: bool = False) -> Subscription:
        """With `attend`, the subscriber answers for the approver `prompt` while it listens."""
        presence = self._attendance.attached(session_id) if attend else nullcontext()
        return Subscription(self._feed, self._journal, session_id, presence, deltas=deltas)

    async def follow(
        self, turn_id: str, subscription: Subscription, deliver: Deliver, after: int = 0
    ) -> Result:
        """Deliver one turn's events after that seq, with its deltas, and then return its result."""
        followed, start = {turn_id}, (await self.turn(turn_id)).after

        def is_followed(item: Item) -> bool:
            event = item if isinstance(item, Delta) else item.event
            if isinstance(event, PromptDelivered) and event.accepted_as in followed:
                followed.add(event.turn_id)  # a steer's story goes on in its host
            return event.turn_id in followed or not event.turn_id

        async def deliver_followed(items: Sequence[Item]) -> None:
            # Earlier events are read too, since they tell whether a steer has joined its host.
            await deliver([i for i in items if is_followed(i) and (isinstance(i, Delta) or i.seq > after)])

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(subscription.pump, start, deliver_followed)
                result = await self.wait(turn_id)
                subscription.finish()
        except ExceptionGroup as group:
            raise root_cause(group) from None
        return result

    async def turn(self, turn_id: str) -> TurnInfo:
        return await existing_turn(self._journal, turn_id)

    async def session(self, session_id: str) -> tuple[SessionInfo, list[TurnInfo]]:
        """The session, and its unfinished turns."""
        return await self._journal.session(session_id), await self._journal.open_turns(session_id)

    async def sessions(
        self, before: str | None, limit: int, where: SessionFilter | None = None
    ) -> list[SessionInfo]:
        return await self._journal.sessions(before, limit, where or SessionFilter())

    async def events(self, session_id: str, after: int = 0, limit: int = 1000) -> list[Record]:
        return await self._journal.read(session_id, after, limit)

    async def history(self, session_id: str) -> list[Message]:
        """What a later request can bring as its `history`, here or to another daemon."""
        return await history_of(self._journal, session_id)

    async def approvals(self, session_id: str | None = None) -> list[Approval]:
        await self.decisions.sweep()
        return await self._journal.approvals(session_id)

    async def approval(self, approval_id: str) -> Approval:
        return await self._journal.approval(approval_id)

    async def status(self) -> tuple[Mapping[str, int], SandboxStatus]:
        return await self._journal.counts(), await self.ports.sandbox.status()

    async def until_idle(self) -> None:
        """Return when this process has nothing left to run."""
        await self._scheduler.until_idle()

    async def submit(self, submission: Submission) -> TurnInfo | None:
        """Store a turn whose settings are settled, and set it going. Returns an earlier one of that id."""
        earlier = await self._journal.submit(submission)
        if earlier is None:
            self._scheduler.wake(submission.session_id)
        return earlier

    async def _see_to(self, turn: TurnInfo, *, has_news: bool = False) -> None:
        """Make sure that somebody is going to run an unfinished turn."""
        if turn.result is not None:
            return
        if turn.runner == "gone":
            if turn.host:  # first, or its own steer would close it as interrupted
                await self._scheduler.adopt(await self.turn(turn.host))
            await self._scheduler.adopt(turn)
        elif turn.status in ("waiting", "queued") and not self._scheduler.as_daemon:
            await self._scheduler.wake_family(turn.turn_id)
        tell = self._scheduler.wake if has_news or turn.runner == "gone" else self._scheduler.remind
        tell(turn.session_id)

    def _recheck_interval(self, turn: TurnInfo) -> float:
        """The daemon's own running turns always ring, and there can be thousands of them."""
        certain = self._scheduler.as_daemon and turn.runner == "here"
        return 30 * RECHECK if certain else RECHECK
