"""The hooks of a turn: those of its layers, then an embedding program's."""

from collections.abc import Sequence

from msgspec.structs import replace

from adapters.hooks.command import CommandHook
from ports.bounds import HookSpec
from ports.hooks import Hook, HookOutcome, Moment
from ports.mcp import names_tool, real_call
from ports.sandbox import Sandbox


class ConfiguredHooks:
    def __init__(self, sandbox: Sandbox, unconfined: Sandbox, extra: Sequence[Hook]) -> None:
        self._sandbox, self._unconfined, self._extra = sandbox, unconfined, extra

    def at(self, moment: Moment) -> Sequence[Hook]:
        real = _with_real_call(moment)
        commands = [
            CommandHook(spec, layer.directory, self._sandbox if spec.sandboxed else self._unconfined)
            for layer in moment.settings.bounds.layers
            for spec in layer.hooks
            if _fits(spec, real)
        ]
        hooks: list[Hook] = [*commands, *self._extra]
        return hooks if real is moment else [_ShownTheRealCall(hook) for hook in hooks]


class _ShownTheRealCall:
    """Or a guard that reads a tool's name or arguments would miss it when it is loaded on demand."""

    def __init__(self, hook: Hook) -> None:
        self.name, self._hook = hook.name, hook

    async def fire(self, moment: Moment) -> HookOutcome | None:
        return await self._hook.fire(_with_real_call(moment))


def _with_real_call(moment: Moment) -> Moment:
    call = moment.call and real_call(moment.call, moment.action)
    return moment if call is moment.call else replace(moment, call=call)


def _fits(spec: HookSpec, moment: Moment) -> bool:
    if spec.point != moment.point or moment.settings.mode not in spec.modes:
        return False
    call = moment.call
    return call is None or not spec.tools or any(names_tool(name, call.name) for name in spec.tools)
