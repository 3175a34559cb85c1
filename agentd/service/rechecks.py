"""Whether a turn that was accepted can go on: in another mode, with a steer, or in another process."""

from contextlib import suppress

from agentd.service.permissions import permitted_mode, permitted_workspace
from agentd.service.requests import RequestedLimits, TurnRequest
from agentd.service.turn_models import check_helpers, check_model
from agentd.settings import Settings
from ports.bundle import Ports
from ports.errors import Conflict, UsageError
from ports.turns import TurnSettings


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
    await check_helpers(turn, settings, ports)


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
    await check_helpers(turn, settings, ports)
