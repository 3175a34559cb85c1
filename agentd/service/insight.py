"""What a turn would meet, worked out without running one."""

import msgspec

from ports.bounds import Point
from ports.bundle import Ports
from ports.hooks import Moment
from ports.messages import ToolCall
from ports.policy import Verdict
from ports.sandbox import SandboxStatus
from ports.tools import Action, real_call
from ports.turns import TurnSettings
from ports.values import JsonObject, Value
from states.gate import assess
from states.kit import Kit, gather_kit
from states.sizes import tokens_in
from states.window import LARGEST_MEMORY


class Explanation(Value, frozen=True):
    verdict: Verdict
    action: Action | None
    mode: str
    approver: str
    hooks: list[str]  # that could still veto it. They are not run
    sandbox: SandboxStatus | None  # for a command
    notices: tuple[str, ...]


class PromptPart(Value, frozen=True):
    name: str
    text: str
    estimated_tokens: int


class PromptParts(Value, frozen=True):
    sections: list[PromptPart]
    warnings: list[str]


async def explain(ports: Ports, settings: TurnSettings, tool: str, arguments: JsonObject) -> Explanation:
    kit, call = await gather_kit(ports, settings, {}), ToolCall("", tool, arguments)
    verdict, action = await assess(kit, ports.sandbox, call)
    hooks = (
        ports.hooks.at(_first(kit, "pre_tool", call, action)) if verdict.outcome in ("allowed", "ask") else ()
    )
    return Explanation(
        verdict=verdict,
        action=action,
        mode=settings.mode,
        approver=settings.answerer,
        hooks=[hook.name for hook in hooks],
        sandbox=await ports.sandbox.status() if action and action.starts_process else None,
        notices=kit.settings.bounds.notices,
    )


async def prompt_parts(ports: Ports, settings: TurnSettings) -> PromptParts:
    """A new session's first request, less the user's own prompt and what hooks would add."""
    kit = await gather_kit(ports, settings, {})
    parts = [(f"system: {section.name}", section.text) for section in kit.prompt]
    parts += [(f"tool: {spec.name}", msgspec.json.encode(spec).decode()) for spec in kit.specs]
    if memory := await ports.memory.recall(kit.scene, LARGEST_MEMORY):
        parts.append(("memory", memory))
    for point in ("pre_session", "pre_queue_drain", "post_queue_drain", "pre_stream"):
        moment = _first(kit, point)
        for reminder in ports.reminders.at(moment):
            if isinstance(text := await reminder.due(moment, (), None), str) and text:
                parts.append((f"reminder: {reminder.name}", text))
    return PromptParts([PromptPart(name, text, tokens_in(text)) for name, text in parts], kit.scene.warnings)


def _first(kit: Kit, point: Point, call: ToolCall | None = None, action: Action | None = None) -> Moment:
    return Moment(
        point,
        "",
        "",
        kit.settings,
        kit.rules,
        0,
        0,
        "",
        "end",
        False,
        {},
        call and real_call(call, action),
        action=action,
    )
