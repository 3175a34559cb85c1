"""What people decide for a session: its approvals and its mode. An approval that nobody decides lapses."""

from contextlib import suppress

import anyio
from msgspec.structs import replace

from agentd.service.attendance import Attendance
from agentd.service.permissions import permitted_mode
from agentd.service.rechecks import check_mode
from agentd.service.scheduler import RECHECK, Scheduler
from ports.errors import Conflict, StorageError, UsageError
from ports.events import ApprovalDecided, ModeChanged
from ports.journal import Approval, Lapsing
from ports.modes import READING_MODES

_EXPIRED = ("expiry", "nobody decided before it expired")
_ABANDONED = ("approver", "the client that was asked went away")


class Decisions:
    def __init__(self, scheduler: Scheduler, attendance: Attendance) -> None:
        self._journal, self._clock = scheduler.setup.ports.journal, scheduler.setup.ports.clock
        self._scheduler, self._attendance = scheduler, attendance

    async def decide(self, approval: Approval, decided: ApprovalDecided) -> ApprovalDecided:
        """Returns the decision that stands, which is the first."""
        decided = await self._completed(approval, decided)
        await self.sweep()
        return await self._journal.decide(decided)

    async def change_mode(self, session_id: str, name: str, by: str) -> None:
        setup = self._scheduler.setup
        mode = permitted_mode(name, setup.settings)
        for place, turn in enumerate(await self._journal.open_turns(session_id)):
            settings = await self._journal.settings_of(turn.turn_id)
            if settings.parent and not settings.parent.peer and mode not in READING_MODES:
                raise Conflict(
                    f"a subagent has its parent's mode; change that of {settings.parent.root_session}"
                )
            await check_mode(
                replace(settings, mode=settings.mode_when_set_to(mode)), setup.settings, setup.ports
            )
            # The first was let through as a reader. Those behind it have yet to ask for their workspace.
            becomes_writer = place == 0 and settings.mode == "readonly" != settings.mode_when_set_to(mode)
            must_reserve = becomes_writer and setup.settings.limits.exclusive_workspaces
            if must_reserve and not await self._journal.reserve_workspace(turn.turn_id):
                raise Conflict(f"another turn is writing {settings.cwd} (limits.exclusive_workspaces)")
        await self._journal.change_mode(session_id, ModeChanged("", mode, by))
        await self._scheduler.settle(session_id)

    async def sweep(self) -> None:
        """Deny what has expired, and what waits for a client that has stayed away."""
        for approval in await self._journal.lapsing(self._clock.now()):
            if approval.expired or await self._is_abandoned(approval):
                by, cause = _EXPIRED if approval.expired else _ABANDONED
                lapse = ApprovalDecided(
                    approval.turn_id, approval.approval_id, "deny", by, cause, lapsed=True
                )
                with suppress(Conflict):  # its turn has just ended
                    await self._journal.decide(lapse)
                self._scheduler.wake(approval.session_id)

    async def keep_sweeping(self) -> None:
        while True:
            await anyio.sleep(RECHECK)
            with suppress(StorageError):  # whoever needs the journal meets the same error, and reports it
                await self.sweep()

    async def _is_abandoned(self, approval: Lapsing) -> bool:
        if self._attendance.is_expected(approval.attended_in):
            return False
        turn = await self._journal.turn(approval.turn_id)
        return turn is not None and self._scheduler.answers_for(turn)  # another process has its own clients

    async def _completed(self, approval: Approval, decided: ApprovalDecided) -> ApprovalDecided:
        """Refuses what does not fit the kind of approval, and picks a plan's mode."""
        allowed = decided.decision == "allow"
        if decided.scope == "session" and not (allowed and approval.kind == "call"):
            raise UsageError("only a call can be allowed for the session, and nothing denied for it")
        if decided.mode and not (allowed and approval.kind == "plan"):
            raise UsageError("a mode goes only with a plan's approval; `agentd mode` changes a session's")
        if allowed and approval.kind == "question" and not decided.message.strip():
            raise UsageError(f"that is a question: `agentd answer {approval.approval_id} TEXT` answers it")
        if not (allowed and approval.kind == "plan"):
            return decided
        setup = self._scheduler.setup
        turn = await self._journal.settings_of(approval.turn_id)
        if turn.mode != "plan" and approval.open:  # somebody has chosen another meanwhile, and that stands
            if turn.mode == "readonly" or decided.mode not in (None, turn.mode):
                raise Conflict(
                    f"the session is now in mode {turn.mode}; change that with `agentd mode` first"
                )
            return replace(decided, mode=turn.mode)
        usual = setup.settings.policy.mode
        mode = decided.mode or ("standard" if usual in READING_MODES else usual)
        if mode in READING_MODES:
            raise UsageError(f"a plan cannot be carried out in mode {mode}; to have it revised, deny it")
        await check_mode(replace(turn, mode=mode), setup.settings, setup.ports)
        return replace(decided, mode=mode)
