"""From a client's request to a turn's effective settings. Whatever cannot be honoured is refused here."""

import os
import re
import secrets
from contextlib import nullcontext, suppress

from msgspec.structs import replace

from agentd.service.histories import agent_name, model_name
from agentd.service.permissions import permitted_approver, permitted_mode, permitted_workspace
from agentd.service.placement import pin_for
from agentd.service.prompts import TEXT
from agentd.service.requests import RequestedLimits, TurnRequest
from agentd.service.turn_models import usable_models, with_models
from agentd.settings import LimitSettings, Settings
from ports.agent_place import Place
from ports.agents import OPERATOR_PREFIX
from ports.bundle import Ports
from ports.errors import UsageError, suggestion
from ports.model import ModelInfo
from ports.tracing import TRACEPARENT, Trace
from ports.turns import Limits, Retry, TurnSettings

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


async def effective_settings(
    request: TurnRequest,
    settings: Settings,
    ports: Ports,
    *,
    may_raise_limits: bool,
    away: TurnSettings | None = None,
) -> tuple[TurnSettings, ModelInfo | None]:
    """With the model that it starts on. A chore that calls no model may have none.

    `away` is the last turn in a workspace that is on another host, and stands in for what is read there.
    """
    if request.schema is not None:
        if request.chore:
            raise UsageError(f"the task {request.task} gives no answer, so it takes no schema")
        await ports.answers.check_schema(request.schema)
    effective = await gate_settings(request, settings, ports, may_raise_limits=may_raise_limits, away=away)
    place = effective.bounds.agent
    name = request.model
    if place and not name:
        name = model_name(away) if away else await ports.agents.model_of(place)
    if request.chore in ("add", "strip_signatures"):
        with nullcontext() if request.model else suppress(UsageError):
            return effective, await ports.model.describe(name or settings.model or "", request.cwd)
        return effective, None
    has_media = any(one.media_type != TEXT for one in request.attachments)
    return await with_models(effective, name, settings, ports, attachments=has_media)


async def place_of(name: str | None, cwd: str, settings: Settings, ports: Ports) -> Place | None:
    """None also for an agent that is only a table of the config."""
    if name is None:
        return None
    cwd = await permitted_workspace(cwd, settings)
    place = await ports.agents.find(name, cwd)
    if place is None and name not in settings.agents:
        hint = suggestion(name, {*await ports.agents.names(cwd), *settings.agents})
        raise UsageError(
            f"there is no agent {name!r} in a workspace around {cwd}, or among the operator's; {hint}"
            " (`agentd agent new NAME` makes one)"
        )
    if place and place.root:
        await permitted_workspace(place.folder, settings)
    return place


async def gate_settings(
    request: TurnRequest,
    settings: Settings,
    ports: Ports,
    *,
    may_raise_limits: bool = False,
    away: TurnSettings | None = None,
) -> TurnSettings:
    """All but the models, so that it works with no key."""
    place = (
        _place_in(away, request.agent)
        if away
        else await place_of(request.agent, request.cwd, settings, ports)
    )
    for name, value in request.env.items():
        if not _VARIABLE_NAME.fullmatch(name) or "\0" in value:
            raise UsageError(f"env: {name!r} is not a variable's name, or its value holds a NUL")
    mode = permitted_mode(request.mode or settings.policy.mode, settings)
    if mode == "auto-with-judge" and request.approver not in (None, "judge"):
        raise UsageError(f"in mode auto-with-judge the approver is the judge; leave out {request.approver!r}")
    cwd = await permitted_workspace(request.cwd, settings)
    effective = TurnSettings(
        cwd=away.cwd if away else cwd,
        models=(),
        mode=mode,
        approver=permitted_approver(request.approver or settings.policy.approver, settings, ports.approvers),
        limits=_limits(request.limits, settings.limits, may_raise_limits),
        retry=Retry(**settings.retry.model_dump()),
        search_path=request.env.get("PATH") or os.environ.get("PATH") or os.defpath,
        bounds=replace(away.bounds if away else await ports.bounds.bounds_for(request.cwd), agent=place),
        granted=tuple(sorted(request.env.keys() - {"PATH"})),
        use_tools=request.tools,
        schema=request.schema,
        agent=request.agent and request.agent.removeprefix(OPERATOR_PREFIX),
        approval_expiry=settings.policy.approval_expiry,
        chore=request.chore,
        capabilities=request.capabilities,
        deadline=request.deadline,
        trace=_trace(request.traceparent, exported=settings.telemetry.exports),
        compact_at=settings.compaction.threshold if settings.compaction.automatic else None,
        pinned_to=away.pinned_to if away else await pin_for(cwd, place, settings.cluster),
    )
    if not away:
        await ports.policy.rules_for(effective.cwd, mode, effective.bounds)  # refuses an unfit cwd
    return effective


def _place_in(away: TurnSettings, agent: str | None) -> Place | None:
    if agent not in (None, away.agent, agent_name(away)):
        raise UsageError(
            f"the session's workspace is on host {away.pinned_to}; change its agent at a front door there"
        )
    return away.bounds.agent if agent else None


async def check_defaults(settings: Settings, ports: Ports) -> None:
    """Raises UsageError if a turn that chooses nothing for itself would be refused, wherever it ran."""
    permitted_mode(settings.policy.mode, settings)
    permitted_approver(settings.policy.approver, settings, ports.approvers)
    priced = bool(settings.limits.max_cost or settings.limits.max_daily_cost)
    await usable_models(None, None, settings, ports, priced=priced)


def _trace(traceparent: str | None, *, exported: bool) -> Trace | None:
    if traceparent and re.match(TRACEPARENT, traceparent):
        _, trace_id, parent, flags = traceparent.split("-")
        return Trace(trace_id, parent, flags, exported)
    return Trace(secrets.token_hex(16), exported=True) if exported else None


def _limits(asked: RequestedLimits, configured: LimitSettings, may_raise: bool) -> Limits:
    chosen = {}
    for name in RequestedLimits.__struct_fields__:
        wanted, ceiling = getattr(asked, name), getattr(configured, name)
        if wanted is not None and ceiling is not None and wanted > ceiling and not may_raise:
            raise UsageError(
                f"{name} {wanted} is above the daemon's limits.{name} = {ceiling}; clients can only lower it"
            )
        chosen[name] = ceiling if wanted is None else wanted
    return Limits(max_reworks=configured.max_reworks, max_crashes=configured.max_crashes, **chosen)
