"""From a request or a steer to what the journal stores: which session, which host, which settings."""

from functools import partial

from msgspec.structs import replace

from agentd.service.acceptance import effective_settings, place_of
from agentd.service.attendance import Attendance
from agentd.service.histories import checked_history, with_fork_defaults
from agentd.service.placement import last_on_other_host
from agentd.service.prompts import text_message, user_message
from agentd.service.rechecks import check_can_join
from agentd.service.requests import TurnRequest
from agentd.service.scheduler import Scheduler
from ports.errors import Conflict, NotFound, UsageError
from ports.events import ModelFailed, TurnAccepted
from ports.journal import Journal, Submission, TurnInfo
from ports.model_choice import ModelChoice
from ports.modes import Mode
from ports.turns import TurnSettings
from ports.values import new_id


async def existing_turn(journal: Journal, turn_id: str) -> TurnInfo:
    turn = await journal.turn(turn_id)
    if turn is None:
        raise NotFound(f"there is no turn {turn_id!r}; `agentd show SESSION` lists a session's turns")
    return turn


class Intake:
    def __init__(self, scheduler: Scheduler, attendance: Attendance) -> None:
        self._scheduler, self._attendance, self._journal = (
            scheduler,
            attendance,
            scheduler.setup.ports.journal,
        )

    async def accept(self, request: TurnRequest, attended: bool) -> Submission:
        fingerprint, request = request.fingerprint(), await with_fork_defaults(request, self._journal)
        setup, standalone = self._scheduler.setup, not self._scheduler.as_daemon
        away_for = partial(last_on_other_host, request, cluster=setup.settings.cluster, journal=self._journal)
        away = await away_for(request.session_id)
        place = None if away else await place_of(request.agent, request.cwd, setup.settings, setup.ports)
        known_id = request.session_id or (place.standing_session if place else None)
        if request.session_id is None:
            away = await away_for(known_id)
        if request.task != "answer" and (not known_id or request.delivery == "steer"):
            raise UsageError(
                f"the task {request.task} needs a session_id or an agent's folder, and cannot steer"
            )
        chosen = replace(request, mode=request.mode or await self._mode_of(known_id))
        settings, model = await effective_settings(
            chosen, setup.settings, setup.ports, may_raise_limits=standalone, away=away
        )
        place = settings.bounds.agent
        vision, granted = setup.settings.vision.model, request.capabilities
        has_vision = vision is not None and (granted is None or vision in granted.models)
        prompt = await user_message(request, setup.ports.media, model, has_vision=has_vision)
        history = await checked_history(request.history, setup.ports.media)
        session_id = known_id or new_id("session")
        settings = replace(settings, standing=place is not None and place.standing_session == session_id)
        if request.task not in ("answer", "add") and not settings.standing and not history:
            await self._journal.session(session_id)
        if attended:
            settings = replace(settings, attended=True)
            self._attendance.expect(session_id)
        if known_id:
            await self._scheduler.check_way(session_id)
        host = await self._turn_to_steer(session_id) if request.delivery == "steer" else None
        if host:
            check_can_join(request, settings, await self._journal.settings_of(host))
        accepted = TurnAccepted(
            request.turn_id or new_id("turn"), prompt, settings, steers=host, history=history
        )
        grants = {name: request.env[name] for name in settings.granted}
        return Submission(session_id, accepted, fingerprint, grants)

    async def steer(self, session_id: str, text: str, turn_id: str | None, *, mid_run: bool) -> Submission:
        prompt = text_message(text)
        await self._journal.session(session_id)
        host = await self._turn_to_steer(session_id, turn_id)
        if host is None:
            which = f"unfinished turn {turn_id!r}" if turn_id else "running turn"
            raise Conflict(f"session {session_id!r} has no {which}; start one with `agentd run --session`")
        settings = await self._journal.settings_of(host)
        if mid_run:
            choice = await self._current_model(host, settings)
            model = await self._scheduler.setup.ports.model.describe(choice.name, settings.cwd)
            if not model.takes_steers:
                raise Conflict(f"{model.choice.name} takes no message while it runs; queue it as a turn")
        settings = replace(settings, parent=None)  # if it runs by itself, no call waits for it
        accepted = TurnAccepted(new_id("turn"), prompt, settings, steers=host, dependent=True)
        return Submission(session_id, accepted, fingerprint="", beside=host)

    async def _current_model(self, turn_id: str, settings: TurnSettings) -> ModelChoice:
        """From the journal, since another process may be running the turn."""
        turn, last = await existing_turn(self._journal, turn_id), len(settings.models) - 1
        after, index = turn.after, 0
        while index < last and (page := await self._journal.read(turn.session_id, after)):
            failures = (record.event for record in page if isinstance(record.event, ModelFailed))
            index += sum(failed.turn_id == turn_id and failed.next == "fallback" for failed in failures)
            after = page[-1].seq
        return settings.models[index]

    async def _mode_of(self, session_id: str | None) -> Mode | None:
        try:
            return (await self._journal.session(session_id)).mode if session_id else None
        except NotFound:
            return None

    async def _turn_to_steer(self, session_id: str, turn_id: str | None = None) -> str | None:
        if turn_id:  # a steer's id stands for its host
            turn_id = (await existing_turn(self._journal, turn_id)).host or turn_id
        for turn in await self._journal.open_turns(session_id):
            is_candidate = turn_id in (None, turn.turn_id) and not turn.killed
            if is_candidate and not (await self._journal.settings_of(turn.turn_id)).chore:
                return turn.host or turn.turn_id
        return None
