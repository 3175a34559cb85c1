"""Which models a turn may call, and whether they can do what it asks."""

from msgspec.structs import replace

from agentd.settings import Settings
from ports.bundle import Ports
from ports.errors import UsageError, key_advice
from ports.model import ModelInfo
from ports.model_choice import ModelChoice, depends_on_workspace
from ports.turns import TurnSettings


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
            replace(await _described(one.name, turn.cwd, ports, priced=priced), choice=one) for one in chosen
        ]
    else:
        models = await usable_models(chosen, turn.cwd, settings, ports, priced=priced)
        if granted := turn.capabilities:
            models[1:] = [info for info in models[1:] if info.choice.name in granted.models]
    turn = replace(turn, models=tuple(dict.fromkeys(info.choice for info in models)))
    for info in models:
        _check_capable(info, turn, attachments=attachments)
    await check_helpers(turn, settings, ports)
    return turn, models[0]


async def usable_models(
    chosen: str | None, cwd: str | None, settings: Settings, ports: Ports, *, priced: bool
) -> list[ModelInfo]:
    """With no `cwd`, those that depend on one are passed over."""
    first = chosen or settings.model
    if not first:
        raise UsageError(
            "no model is set: pass --model provider/name, or put `model` in the config. "
            f"One of ANTHROPIC_API_KEY, OPENAI_API_KEY and GEMINI_API_KEY is enough too: {key_advice()}"
        )
    models = []
    for name in (first, *settings.fallback_models):
        if cwd is None and depends_on_workspace(name):
            continue
        try:
            models.append(await _described(name, cwd or "/", ports, priced=priced))
        except UsageError as error:
            raise error if name == first else UsageError(f"fallback_models: {error}") from None
    return models


async def check_model(turn: TurnSettings, ports: Ports) -> None:
    if turn.models:
        await ports.model.describe(turn.models[0].name, turn.cwd)


async def check_helpers(turn: TurnSettings, settings: Settings, ports: Ports) -> None:
    """The other models that the turn may call."""
    judge = settings.judge.model if turn.answerer == "judge" else None
    for key, name in {"judge.model": judge, "vision.model": settings.vision.model}.items():
        try:
            if name:
                await _described(name, turn.cwd, ports, priced=_needs_price(turn, ports))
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


def _needs_price(turn: TurnSettings, ports: Ports) -> bool:
    return turn.limits.max_cost is not None or ports.budget.applies(turn)


async def _described(name: str, cwd: str, ports: Ports, *, priced: bool) -> ModelInfo:
    info = await ports.model.describe(name, cwd)
    if priced and not info.priced:
        raise UsageError(
            f"max_cost or max_daily_cost cannot be kept, because the price of {info.choice.name} is unknown; "
            f'set it in the config under [models."{info.choice.name}"], or drop the cap'
        )
    return info
