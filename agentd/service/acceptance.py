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
from agentd.settings import LimitSettings, Settings
from ports.agent_place import Place
from ports.agents import OPERATOR_PREFIX
from ports.bundle import Ports
from ports.errors import Conflict, UsageError, suggestion
from ports.model import ModelInfo
from ports.model_choice import ModelChoice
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


async def with_models(
    turn: TurnSettings,
    chosen: str | tuple[ModelChoice, ...] | None,
    settings: Settings,
    ports: Ports,
    *,
    attachments: bool = False,
) -> tuple[TurnSettings, ModelInfo]:
    """`chosen` is a name, which the config's fallbacks then follow, or else all the choices."""
    priced = _needs_price(turn, ports)
    if isinstance(chosen, tuple):
        models = [
            replace(await _model(one.name, turn.cwd, ports, priced=priced), choice=one) for one in chosen
        ]
    else:
        models = await _models(chosen, turn.cwd, settings, ports, priced=priced)
        if granted := turn.capabilities:
            models[1:] = [info for info in models[1:] if info.choice.name in granted.models]
    turn = replace(turn, models=tuple(dict.fromkeys(info.choice for info in models)))
    for info in models:
        _check_capable(info, turn, attachments=attachments)
    await _check_helpers(turn, settings, ports)
    return turn, models[0]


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
    await _models(None, "/", settings, ports, priced=priced)


async def check_mode(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    """Raises UsageError if a turn that was accepted in another mode cannot go on in this one."""
    permitted_mode(turn.mode, settings)
    if turn.pinned_to in (None, settings.cluster.host_name):
        await ports.policy.rules_for(turn.cwd, turn.mode, turn.bounds)
    for choice in turn.models:
        with suppress(UsageError):  # then it cannot be called in any mode
            info = await ports.model.describe(choice.name, turn.cwd)
            if reason := info.lacks.get(f"mode:{turn.mode}"):
                raise Conflict(f"{choice.name} cannot go on in mode {turn.mode}: {reason}")
    await _check_helpers(turn, settings, ports)


def check_can_join(steer: TurnRequest, own: TurnSettings, host: TurnSettings) -> None:
    """A steer runs under its host's settings, so it must not have asked for others."""
    limits = [(getattr(steer.limits, n), getattr(host.limits, n)) for n in RequestedLimits.__struct_fields__]
    differences = {
        "model": steer.model is not None and own.models[:1] != host.models[:1],
        "agent": steer.agent is not None and (own.agent, own.bounds.agent) != (host.agent, host.bounds.agent),
        "approver": steer.approver not in (None, host.answerer),
        "limits": any(asked is not None and (held is None or asked < held) for asked, held in limits),
        "env": not set(own.granted) <= set(host.granted),
        "cwd": own.cwd != host.cwd,
        "mode": steer.mode not in (None, host.mode),
        "schema": steer.schema not in (None, host.schema),
        "capabilities": steer.capabilities not in (None, host.capabilities),
        "deadline": steer.deadline not in (None, host.deadline),
        "history": bool(steer.history),
        "tools": host.use_tools and not steer.tools,
    }
    if different := [name for name, differs in differences.items() if differs]:
        raise UsageError(
            f"a steer cannot change the running turn's {' or '.join(different)}; match it, or queue"
        )


async def check_can_resume(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    """A process with another config must neither make a turn fail nor loosen its sandbox."""
    await check_model(turn, ports)
    then = turn.bounds.sandbox
    if then not in ("off", settings.sandbox.kind):
        now = (await ports.sandbox.status()).kind
        if now == "off" or (now == "landlock" and then != now):
            raise UsageError("it was accepted under a stricter sandbox")
    permitted_mode(turn.mode, settings)
    await permitted_workspace(turn.bounds.original(turn.cwd), settings)
    await ports.bounds.bounds_for(turn.cwd, turn.bounds)
    await _check_helpers(turn, settings, ports)


async def check_model(turn: TurnSettings, ports: Ports) -> None:
    if turn.models:
        await ports.model.describe(turn.models[0].name, turn.cwd)


async def _check_helpers(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    """The other models that the turn may call."""
    judge = settings.judge.model if turn.answerer == "judge" else None
    for key, name in {"judge.model": judge, "vision.model": settings.vision.model}.items():
        try:
            if name:
                await _model(name, turn.cwd, ports, priced=_needs_price(turn, ports))
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from None


def _check_capable(model: ModelInfo, turn: TurnSettings, *, attachments: bool) -> None:
    asked = {
        f"mode:{turn.mode}": True,
        "attachments": attachments,
        "max_cost": turn.limits.max_cost is not None,
        "max_tokens": turn.limits.max_tokens is not None,
        "capabilities": turn.capabilities is not None,
        "schema": turn.schema is not None,
        "no_tools": not turn.use_tools,
    }
    for feature, reason in model.lacks.items():
        if asked.get(feature):
            raise UsageError(f"{model.choice.name} cannot honour {feature.replace(':', ' ')}: {reason}")
    if turn.chore and model.keeps_context:
        raise UsageError(f"{model.choice.name} compacts its own conversation; choose another model for this")


def _trace(traceparent: str | None, *, exported: bool) -> Trace | None:
    if traceparent and re.match(TRACEPARENT, traceparent):
        _, trace_id, parent, flags = traceparent.split("-")
        return Trace(trace_id, parent, flags, exported)
    return Trace(secrets.token_hex(16), exported=True) if exported else None


def _needs_price(turn: TurnSettings, ports: Ports) -> bool:
    return turn.limits.max_cost is not None or ports.budget.applies(turn)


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


async def _models(
    chosen: str | None, cwd: str, settings: Settings, ports: Ports, *, priced: bool
) -> list[ModelInfo]:
    first = chosen or settings.model
    if not first:
        raise UsageError(
            "no model is set: pass --model provider/name, put `model` in the config, "
            "or give agentd one of ANTHROPIC_API_KEY, OPENAI_API_KEY and GEMINI_API_KEY"
        )
    models = []
    for name in (first, *settings.fallback_models):
        try:
            models.append(await _model(name, cwd, ports, priced=priced))
        except UsageError as error:
            raise error if name == first else UsageError(f"fallback_models: {error}") from None
    return models


async def _model(name: str, cwd: str, ports: Ports, *, priced: bool) -> ModelInfo:
    info = await ports.model.describe(name, cwd)
    if priced and not info.priced:
        raise UsageError(
            f"max_cost or max_daily_cost cannot be kept, because the price of {info.choice.name} is unknown; "
            f'set it in the config under [models."{info.choice.name}"], or drop the cap'
        )
    return info
