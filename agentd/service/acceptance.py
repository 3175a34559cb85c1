"""From a client's request to a turn's effective settings. Whatever cannot be honoured is refused here."""

import base64
import os
import re
from typing import cast, get_args

from agentd.service.requests import Attachment, RequestedLimits, TurnRequest
from agentd.settings import LimitSettings, Settings
from ports.bundle import Ports
from ports.errors import UsageError, suggestion
from ports.messages import Image, Text, UserMessage
from ports.model import ModelChoice
from ports.turns import Limits, Mode, Retry, TurnSettings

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
    if request.agent is not None:
        raise UsageError("this version of agentd has no agent folders; leave out --agent")
    if not os.path.isabs(request.cwd) or "\0" in request.cwd:
        raise UsageError(f"cwd must be an absolute path, not {request.cwd!r}")
    for name, value in request.env.items():
        if not _VARIABLE_NAME.fullmatch(name) or "\0" in value:
            raise UsageError(f"env: {name!r} is not a variable's name, or its value holds a NUL")
    mode, approver = request.mode or settings.policy.mode, request.approver or settings.policy.approver
    if mode not in get_args(Mode):
        raise UsageError(f"there is no mode {mode!r} in this version; {suggestion(mode, get_args(Mode))}")
    if approver not in ports.approvers:
        raise UsageError(f"there is no approver {approver!r} here; {suggestion(approver, ports.approvers)}")
    if request.schema is not None:
        await ports.answers.check_schema(request.schema)
    limits = _limits(request.limits, settings.limits, may_raise_limits)
    effective = TurnSettings(
        cwd=request.cwd,
        models=await _models(request, settings, ports, priced=limits.max_cost is not None),
        mode=cast(Mode, mode),
        approver=approver,
        limits=limits,
        retry=Retry(**settings.retry.model_dump()),
        search_path=request.env.get("PATH") or os.environ.get("PATH") or os.defpath,
        bounds=settings.bounds(),
        granted=tuple(sorted(request.env.keys() - {"PATH"})),
        use_tools=request.tools,
        schema=request.schema,
    )
    await ports.policy.rules_for(effective)  # refuses a cwd that cannot be a workspace
    return effective


def check_can_join(steer: TurnRequest, own: TurnSettings, host: TurnSettings) -> None:
    """A steer runs under its host's settings, so it must not have asked for others."""
    limits = [(getattr(steer.limits, n), getattr(host.limits, n)) for n in RequestedLimits.__struct_fields__]
    differences = {
        "model": steer.model is not None and own.models[0] != host.models[0],
        "approver": steer.approver not in (None, host.approver),
        "limits": any(asked is not None and (held is None or asked < held) for asked, held in limits),
        "env": not set(own.granted) <= set(host.granted),
        "cwd": os.path.normpath(steer.cwd) != os.path.normpath(host.cwd),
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
    now, then = settings.bounds(), turn.bounds
    if (then.sandboxed and not now.sandboxed) or (now.network and not then.network):
        raise UsageError("it was accepted under a stricter sandbox")


def _limits(asked: RequestedLimits, configured: LimitSettings, may_raise: bool) -> Limits:
    chosen = {}
    for name in RequestedLimits.__struct_fields__:
        wanted, ceiling = getattr(asked, name), getattr(configured, name)
        if wanted is not None and ceiling is not None and wanted > ceiling and not may_raise:
            raise UsageError(
                f"{name} {wanted} is above the daemon's limits.{name} = {ceiling}; clients can only lower it"
            )
        chosen[name] = ceiling if wanted is None else wanted
    return Limits(max_reworks=configured.max_reworks, **chosen)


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
            info = await ports.model.describe(name, request.cwd)
        except UsageError as error:
            raise error if name == first else UsageError(f"fallback_models: {error}") from None
        if priced and not info.priced:
            raise UsageError(
                f"max_cost cannot be kept, because the price of {info.choice.name} is unknown; "
                f'set it in the config under [models."{info.choice.name}"], or leave out --max-cost'
            )
        choices.append(info.choice)
    return tuple(dict.fromkeys(choices))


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
