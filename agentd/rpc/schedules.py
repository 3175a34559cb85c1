"""The methods about schedules."""

from typing import TYPE_CHECKING

from agentd.config import check_assumptions
from agentd.rpc.peers import Peer
from agentd.rpc.shapes import NoParams, Signature
from agentd.schedules.records import Definition
from agentd.schedules.views import ScheduleInfo
from agentd.service.requests import Id, Request, RequestedLimits, TurnRequest
from agentd.service.service import Service
from ports.schedules import Missed, Overlap, When
from ports.values import Value

if TYPE_CHECKING:
    from agentd.schedules.desk import Desk


class ScheduleParams(Request, frozen=True):
    name: Id


class AddScheduleParams(ScheduleParams, frozen=True):
    prompt: str
    cwd: str
    cron: str | None = None
    every: str | None = None
    at: str | None = None
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    missed: Missed = "once"
    session_id: Id | None = None
    agent: str | None = None
    model: str | None = None
    mode: str | None = None
    approver: str | None = None
    limits: RequestedLimits = RequestedLimits()
    check_model: bool = True  # false for a process that lacks the daemon's keys
    assume: dict[str, str] = {}


class ScheduleList(Value, frozen=True):
    schedules: list[ScheduleInfo]


class RemovedSchedule(Value, frozen=True):
    name: str


METHODS: dict[str, Signature] = {
    "schedule/add": Signature(AddScheduleParams, ScheduleInfo),
    "schedule/list": Signature(NoParams, ScheduleList),
    "schedule/remove": Signature(ScheduleParams, RemovedSchedule),
    "schedule/pause": Signature(ScheduleParams, ScheduleInfo),
    "schedule/resume": Signature(ScheduleParams, ScheduleInfo),
    "schedule/run": Signature(ScheduleParams, ScheduleInfo),
}


class ScheduleMethods:
    _service: Service
    _peer: Peer

    async def schedule_add(self, params: AddScheduleParams) -> ScheduleInfo:
        check_assumptions(self._service.settings, params.assume)
        request = TurnRequest(
            params.prompt,
            params.cwd,
            params.session_id,
            agent=params.agent,
            model=params.model,
            mode=params.mode,
            approver=params.approver,
            limits=params.limits,
        )
        when = When(params.cron, params.every, params.at, params.timezone)
        definition = Definition(when, request, params.overlap, params.missed)
        return await self._schedule_desk().add(params.name, definition, check_model=params.check_model)

    async def schedule_list(self, params: NoParams) -> ScheduleList:
        return ScheduleList(await self._schedule_desk().listing())

    async def schedule_remove(self, params: ScheduleParams) -> RemovedSchedule:
        await self._schedule_desk().remove(params.name)
        return RemovedSchedule(params.name)

    async def schedule_pause(self, params: ScheduleParams) -> ScheduleInfo:
        return await self._schedule_desk().pause(params.name)

    async def schedule_resume(self, params: ScheduleParams) -> ScheduleInfo:
        return await self._schedule_desk().resume(params.name)

    async def schedule_run(self, params: ScheduleParams) -> ScheduleInfo:
        return await self._schedule_desk().run(params.name)

    def _schedule_desk(self) -> "Desk":
        from agentd.schedules.desk import Actor, Desk

        return Desk(self._service, Actor(self._peer.name, self._peer.is_operator, self._peer.may_approve))
