"""The hooks of a turn: those of its layers, then an embedding program's."""

from collections.abc import Sequence

from adapters.hooks.command import CommandHook
from ports.bounds import HookSpec
from ports.hooks import Hook, Moment
from ports.mcp import names_tool
from ports.sandbox import Sandbox


class ConfiguredHooks:
    def __init__(self, sandbox: Sandbox, unconfined: Sandbox, extra: Sequence[Hook]) -> None:
        self._sandbox, self._unconfined, self._extra = sandbox, unconfined, extra

    def at(self, moment: Moment) -> Sequence[Hook]:
        commands = [
            CommandHook(spec, layer.directory, self._sandbox if spec.sandboxed else self._unconfined)
            for layer in moment.settings.bounds.layers
            for spec in layer.hooks
            if _fits(spec, moment)
        ]
        return [*commands, *self._extra]


def _fits(spec: HookSpec, moment: Moment) -> bool:
    if spec.point != moment.point or moment.settings.mode not in spec.modes:
        return False
    call = moment.call
    return call is None or not spec.tools or any(names_tool(name, call.name) for name in spec.tools)
