"""The schedules that a turn makes. They fire in its session, with its rights at most."""

import hashlib

from msgspec.structs import replace

from agentd.schedules import timing
from agentd.schedules.records import Definition, check_prompt, new_schedule
from agentd.schedules.store import Store, Stored
from agentd.schedules.views import ScheduleInfo, info_of
from agentd.service.requests import RequestedLimits, TurnRequest
from ports.clock import Clock
from ports.errors import Conflict, NotFound, UsageError
from ports.events import ModeChanged, TurnAccepted
from ports.journal import Journal
from ports.modes import Mode
from ports.scene import Scene
from ports.schedules import OwnSchedule, When
from ports.turns import TurnSettings

_MOST_PER_SESSION, _MOST = 10, 100
_SHORTEST_GAP = 300  # seconds; also before the first firing, or a chain of new schedules would get round it


class TurnSchedules:
    def __init__(self, scene: Scene, journal: Journal, clock: Clock) -> None:
        self._scene, self._journal, self._clock = scene, journal, clock
        self._store = Store(journal.shelf)

    def check(self, when: When, prompt: str) -> None:
        now, minutes = self._clock.now(), _SHORTEST_GAP // 60
        check_prompt(prompt)
        when = timing.checked(when, now)
        if timing.shortest_gap(when, now) < _SHORTEST_GAP:
            raise UsageError(f"firings must be at least {minutes} minutes apart")
        if timing.next_after(when, now + _SHORTEST_GAP - 1, 0) is None:
            shown = timing.local(int(now), when).isoformat()
            raise UsageError(f"at must be at least {minutes} minutes from now, which is {shown}")

    async def create(self, call_id: str, when: When, prompt: str) -> OwnSchedule:
        self.check(when, prompt)
        scene, rights, now = self._scene, await self._rights(), self._clock.now()
        name = "agent-" + hashlib.sha256(f"{scene.turn_id}\0{call_id}".encode()).hexdigest()[:8]
        request = _shown_as(rights, scene.session_id, prompt)
        definition = Definition(timing.checked(when, now), request, rights=rights)
        schedule = new_schedule(name, "agent", definition, now, f"turn:{scene.turn_id}")
        schedule = replace(schedule, next_at=schedule.after(now + _SHORTEST_GAP - 1) or schedule.next_at)
        if not await self._store.make_room(await self._of_session(), _MOST_PER_SESSION):
            raise Conflict(f"a session can have {_MOST_PER_SESSION} schedules; delete one first")
        if not await self._store.make_room(await self._of_agents(), _MOST):
            raise Conflict(f"agents have {_MOST} schedules already, and can have no more")
        await self._store.add(schedule)
        return _for_a_model(await info_of(schedule, self._journal))

    async def listing(self) -> list[OwnSchedule]:
        return [_for_a_model(await info_of(one.schedule, self._journal)) for one in await self._own()]

    async def delete(self, name: str) -> None:
        while stored := next((one for one in await self._own() if one.schedule.name == name), None):
            if await self._store.drop(stored):
                return await self._store.announce()
        raise NotFound(f"this session has no schedule {name[:80]!r}; list them to see their names")

    async def _of_agents(self) -> list[Stored]:
        return [one for one in await self._store.all() if one.schedule.source == "agent"]

    async def _of_session(self) -> list[Stored]:
        session_id, made = self._scene.session_id, await self._of_agents()
        return [one for one in made if one.schedule.definition.request.session_id == session_id]

    async def _own(self) -> list[Stored]:
        agent, made = self._scene.settings.agent, await self._of_session()
        return [one for one in made if one.schedule.definition.request.agent == agent]

    async def _rights(self) -> TurnSettings:
        turn = self._scene.settings
        return replace(
            turn,
            mode=await self._present_mode(),
            bounds=replace(turn.bounds, notices=()),
            granted=(),
            schema=None,
            attended=False,
            trace=None,
        )

    async def _present_mode(self) -> Mode:
        """A tool keeps the scene that it was made with, and a person may have changed the mode since."""
        scene = self._scene
        turn = await self._journal.turn(scene.turn_id)
        mode, after, is_accepted = scene.settings.mode, turn.after if turn else 0, False
        while page := await self._journal.read(scene.session_id, after):
            for event in (record.event for record in page):
                is_accepted |= isinstance(event, TurnAccepted) and event.turn_id == scene.turn_id
                if is_accepted and isinstance(event, ModeChanged) and event.turn_id in ("", scene.turn_id):
                    mode = event.mode
            after = page[-1].seq
        return mode


def _shown_as(rights: TurnSettings, session_id: str, prompt: str) -> TurnRequest:
    limits = {name: getattr(rights.limits, name) for name in RequestedLimits.__struct_fields__}
    return TurnRequest(
        prompt,
        rights.cwd,
        session_id,
        agent=rights.agent,
        model=rights.models[0].name,
        mode=rights.mode,
        approver=rights.answerer,
        limits=RequestedLimits(**limits),
        capabilities=rights.capabilities,
    )


def _for_a_model(info: ScheduleInfo) -> OwnSchedule:
    firing = info.last
    last = f"{firing.outcome} at {firing.due_at.isoformat()} {firing.reason}".strip() if firing else None
    next_at = info.next_at.isoformat() if info.next_at else None
    return OwnSchedule(info.name, info.state, info.summary, info.request.prompt, next_at, last)
