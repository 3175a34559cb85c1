"""What the config lets a turn choose, for a front end to offer."""

from contextlib import suppress

from msgspec.structs import replace

from agentd.service.acceptance import gate_settings
from agentd.service.permissions import permitted_mode
from agentd.service.requests import TurnRequest
from agentd.settings import Settings
from ports.bundle import Ports
from ports.errors import UsageError
from ports.modes import MODES, Mode
from ports.turns import TurnSettings
from ports.values import Value


class Choices(Value, frozen=True):
    mode: Mode
    modes: list[Mode]
    approver: str
    approvers: list[str]
    models: list[str]  # those that the config names
    workspace_roots: list[str] | None


async def choices_for(request: TurnRequest | None, settings: Settings, ports: Ports) -> Choices:
    """With a request, the modes are those that it could start in. Raises UsageError if it is refused."""
    turn = request and await gate_settings(request, settings, ports)
    if request and turn:
        await _check_named(turn, request.model, ports)
    given = turn or settings.policy
    modes = []
    for mode in MODES:
        with suppress(UsageError):
            permitted_mode(mode, settings)
            if request:
                approver = None if mode == "auto-with-judge" else request.approver
                await gate_settings(replace(request, mode=mode, approver=approver), settings, ports)
            modes.append(mode)
    clients = settings.clients
    return Choices(
        given.mode,
        modes,
        given.approver,
        [name for name in ports.approvers if clients.approvers is None or name in clients.approvers],
        list(dict.fromkeys(filter(None, (settings.model, *settings.fallback_models, *settings.models)))),
        clients.workspace_roots,
    )


async def _check_named(turn: TurnSettings, model: str | None, ports: Ports) -> None:
    """The agent's folder and the model, which would otherwise fail only at the first prompt."""
    if place := turn.bounds.agent:
        await ports.agents.load(place, await ports.policy.rules_for(turn.cwd, turn.mode, turn.bounds))
        model = model or await ports.agents.model_of(place)
    if model:
        await ports.model.describe(model, turn.cwd)
