"""From a schedule to its turn. Today's config bounds every firing, whatever it allowed at first."""

import secrets
from typing import TypeVar

from msgspec.structs import replace

from agentd.schedules.offer import is_offered
from agentd.schedules.records import Schedule
from agentd.service.acceptance import effective_settings
from agentd.service.histories import agent_name
from agentd.service.permissions import permitted_approver
from agentd.service.rechecks import check_can_resume
from agentd.service.requests import RequestedLimits, TurnRequest
from agentd.service.service import Service
from agentd.service.turn_models import with_models
from ports.errors import NotFound, UsageError
from ports.events import TurnAccepted
from ports.journal import Submission
from ports.messages import Text, UserMessage
from ports.modes import Mode
from ports.tracing import Trace
from ports.turns import TurnSettings

N = TypeVar("N", int, float)

_DAY = 86_400
_STRICTEST_FIRST: tuple[Mode, ...] = ("readonly", "plan", "standard", "auto-with-judge", "auto")


async def check_request(service: Service, request: TurnRequest) -> None:
    """Raises UsageError if it would be refused now."""
    await effective_settings(request, service.settings, service.ports, may_raise_limits=False)


async def start_turn(service: Service, schedule: Schedule, turn_id: str) -> None:
    await _check_day_is_not_spent(service, schedule)
    request, rights = replace(schedule.definition.request, turn_id=turn_id), schedule.definition.rights
    if rights:
        # No request can carry a turn's rights or a model's words.
        assert request.session_id is not None
        settings = await _as_of_now(service, rights, request.session_id)
        text = f"Your schedule {schedule.name} is due. You gave it this prompt:\n\n{request.prompt}"
        accepted = TurnAccepted(turn_id, UserMessage((Text(text, quoted=True),)), settings)
        await service.submit(Submission(request.session_id, accepted, request.fingerprint()))
    else:
        await service.start(request)


async def _check_day_is_not_spent(service: Service, schedule: Schedule) -> None:
    """One turn a day meets a daily cap, so that people hear of it. More would only pile prompts up."""
    ports = service.ports
    last = await ports.journal.turn(schedule.last_turn) if schedule.last_turn else None
    if not (last and last.result and last.result.error and last.result.error.kind == "max_daily_cost"):
        return
    accepted = await ports.journal.read(last.session_id, last.after, 1)
    is_todays = any(record.at // _DAY == ports.clock.now() // _DAY for record in accepted)
    settings = await ports.journal.settings_of(last.turn_id)
    is_same_agent = schedule.definition.request.agent in (None, settings.agent, agent_name(settings))
    if is_todays and is_same_agent and (spent := await ports.budget.exhausted(settings, None)):
        raise UsageError(spent.message)


async def _as_of_now(service: Service, rights: TurnSettings, session_id: str) -> TurnSettings:
    settings, ports = service.settings, service.ports
    if not is_offered(settings):
        raise UsageError("an agent made it, and neither policy.ask nor policy.allow names `schedule` now")
    try:
        sessions_mode = (await ports.journal.session(session_id)).mode
    except NotFound:
        raise UsageError(f"the session {session_id!r} that made it has been deleted; remove it") from None
    limits = {
        name: _lower(getattr(rights.limits, name), getattr(settings.limits, name))
        for name in RequestedLimits.__struct_fields__
    }
    narrowed = replace(
        rights,
        mode=min(rights.mode, sessions_mode or rights.mode, key=_STRICTEST_FIRST.index),
        approver=permitted_approver(rights.approver, settings, ports.approvers),
        limits=replace(rights.limits, **limits),
        trace=Trace(secrets.token_hex(16), exported=True) if settings.telemetry.exports else None,
    )
    await check_can_resume(narrowed, settings, ports)
    if narrowed.pinned_to in (None, settings.cluster.host_name):  # or else its worker does
        await ports.policy.rules_for(narrowed.cwd, narrowed.mode, narrowed.bounds)  # refuses an unfit cwd
    return (await with_models(narrowed, rights.models, settings, ports))[0]


def _lower(one: N | None, other: N | None) -> N | None:
    return min((limit for limit in (one, other) if limit is not None), default=None)
