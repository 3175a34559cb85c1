"""From a client's request to a turn's effective settings. Whatever cannot be honoured is refused here."""

import base64
import os
import re

from msgspec.structs import replace

from agentd.service.permissions import permitted_approver, permitted_mode, permitted_workspace
from agentd.service.requests import Attachment, RequestedLimits, TurnRequest
from agentd.settings import LimitSettings, Settings
from ports.bundle import Ports
from ports.errors import UsageError, suggestion
from ports.messages import Image, Text, UserMessage
from ports.model import ModelChoice
from ports.turns import Limits, Retry, TurnSettings

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_IMAGE_SIGNATURES = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}
_LARGEST_IMAGE = 5_000_000  # base64 characters; the lowest of the providers' limits


def prompt_message(text: str, attachments: tuple[Attachment, ...] = ()) -> UserMessage:
    if not text.strip():
        raise UsageError("the prompt is empty; say what the agent should do")
    return UserMessage((Text(text), *map(_image, attachments)))


async def effective_settings(
    request: TurnRequest, settings: Settings, ports: Ports, *, may_raise_limits: bool
) -> TurnSettings:
    if request.agent is not None and request.agent not in settings.agents:
        hint = suggestion(request.agent, settings.agents)
        raise UsageError(f"the config has no table [agents.{request.agent}]; {hint}")
    if request.schema is not None:
        await ports.answers.check_schema(request.schema)
    effective = await gate_settings(request, settings, ports, may_raise_limits=may_raise_limits)
    priced = _needs_price(effective, ports)
    effective = replace(effective, models=await _models(request, settings, ports, priced=priced))
    await _check_judge(effective, settings, ports)
    return effective


async def gate_settings(
    request: TurnRequest, settings: Settings, ports: Ports, *, may_raise_limits: bool = False
) -> TurnSettings:
    """All but the models, so that it works with no key."""
    if not os.path.isabs(request.cwd) or "\0" in request.cwd:
        raise UsageError(f"cwd must be an absolute path, not {request.cwd!r}")
    for name, value in request.env.items():
        if not _VARIABLE_NAME.fullmatch(name) or "\0" in value:
            raise UsageError(f"env: {name!r} is not a variable's name, or its value holds a NUL")
    mode = permitted_mode(request.mode or settings.policy.mode, settings)
    if mode == "auto-with-judge" and request.approver not in (None, "judge"):
        raise UsageError(f"in mode auto-with-judge the approver is the judge; leave out {request.approver!r}")
    effective = TurnSettings(
        cwd=await permitted_workspace(request.cwd, settings),
        models=(),
        mode=mode,
        approver=permitted_approver(request.approver or settings.policy.approver, settings, ports.approvers),
        limits=_limits(request.limits, settings.limits, may_raise_limits),
        retry=Retry(**settings.retry.model_dump()),
        search_path=request.env.get("PATH") or os.environ.get("PATH") or os.defpath,
        bounds=await ports.bounds.bounds_for(request.cwd),
        granted=tuple(sorted(request.env.keys() - {"PATH"})),
        use_tools=request.tools,
        schema=request.schema,
        agent=request.agent,
        approval_expiry=settings.policy.approval_expiry,
    )
    await ports.policy.rules_for(effective.cwd, mode, effective.bounds)  # refuses an unfit cwd
    return effective


async def check_defaults(settings: Settings, ports: Ports) -> None:
    """Raises UsageError if a turn that chooses nothing for itself would be refused, wherever it ran."""
    permitted_mode(settings.policy.mode, settings)
    permitted_approver(settings.policy.approver, settings, ports.approvers)
    await _models(
        TurnRequest("", cwd="/"),
        settings,
        ports,
        priced=bool(settings.limits.max_cost or settings.limits.max_daily_cost),
    )


async def check_mode(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    """Raises UsageError if a turn that was accepted in another mode cannot go on in this one."""
    permitted_mode(turn.mode, settings)
    await ports.policy.rules_for(turn.cwd, turn.mode, turn.bounds)
    await _check_judge(turn, settings, ports)


def check_can_join(steer: TurnRequest, own: TurnSettings, host: TurnSettings) -> None:
    """A steer runs under its host's settings, so it must not have asked for others."""
    limits = [(getattr(steer.limits, n), getattr(host.limits, n)) for n in RequestedLimits.__struct_fields__]
    differences = {
        "model": steer.model is not None and own.models[0] != host.models[0],
        "agent": steer.agent not in (None, host.agent),
        "approver": steer.approver not in (None, host.answerer),
        "limits": any(asked is not None and (held is None or asked < held) for asked, held in limits),
        "env": not set(own.granted) <= set(host.granted),
        "cwd": own.cwd != host.cwd,
        "mode": steer.mode not in (None, host.mode),
        "schema": steer.schema not in (None, host.schema),
        "tools": host.use_tools and not steer.tools,
    }
    if different := [name for name, differs in differences.items() if differs]:
        raise UsageError(
            f"a steer cannot change the running turn's {' or '.join(different)}; match it, or queue"
        )


async def check_can_resume(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    """A process with another config must neither make a turn fail nor loosen its sandbox."""
    await ports.model.describe(turn.models[0].name, turn.cwd)
    then = turn.bounds.sandbox
    if then not in ("off", settings.sandbox.kind):
        now = (await ports.sandbox.status()).kind
        if now == "off" or (now == "landlock" and then != now):
            raise UsageError("it was accepted under a stricter sandbox")
    permitted_mode(turn.mode, settings)
    await permitted_workspace(turn.cwd, settings)
    await ports.bounds.bounds_for(turn.cwd, turn.bounds)
    await _check_judge(turn, settings, ports)


async def _check_judge(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    if turn.answerer == "judge" and settings.judge.model:
        try:
            await _model(settings.judge.model, turn.cwd, ports, priced=_needs_price(turn, ports))
        except UsageError as error:
            raise UsageError(f"judge.model: {error}") from None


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
    request: TurnRequest, settings: Settings, ports: Ports, *, priced: bool
) -> tuple[ModelChoice, ...]:
    first = request.model or settings.model
    if not first:
        raise UsageError(
            "no model is set: pass --model provider/name, put `model` in the config, "
            "or give agentd one of ANTHROPIC_API_KEY, OPENAI_API_KEY and GEMINI_API_KEY"
        )
    choices = []
    for name in (first, *settings.fallback_models):
        try:
            choices.append(await _model(name, request.cwd, ports, priced=priced))
        except UsageError as error:
            raise error if name == first else UsageError(f"fallback_models: {error}") from None
    return tuple(dict.fromkeys(choices))


async def _model(name: str, cwd: str, ports: Ports, *, priced: bool) -> ModelChoice:
    info = await ports.model.describe(name, cwd)
    if priced and not info.priced:
        raise UsageError(
            f"max_cost or max_daily_cost cannot be kept, because the price of {info.choice.name} is unknown; "
            f'set it in the config under [models."{info.choice.name}"], or drop the cap'
        )
    return info.choice


def _image(attachment: Attachment) -> Image:
    """A provider that refuses an image would refuse every later request of the session too."""
    signature = _IMAGE_SIGNATURES.get(attachment.media_type)
    if signature is None:
        raise UsageError(
            f"cannot attach {attachment.media_type!r}; use one of {', '.join(_IMAGE_SIGNATURES)}"
        )
    if len(attachment.data) > _LARGEST_IMAGE:
        raise UsageError(f"an attachment is over {_LARGEST_IMAGE:,} bytes as base64; scale it down")
    try:
        data = base64.b64decode(attachment.data, validate=True)
    except ValueError:
        raise UsageError("an attachment's data is not base64") from None
    if not data.startswith(signature):
        raise UsageError(f"an attachment's data is not {attachment.media_type}; correct its media_type")
    return Image(attachment.media_type, attachment.data)
