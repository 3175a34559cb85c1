"""The hooks of a turn: those of its layers, then an embedding program's."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from adapters.hooks.command import CommandHook
from ports.bounds import Bounds, HookSpec
from ports.errors import UsageError
from ports.hooks import Hook, Moment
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
    return call is None or not spec.tools or any(fnmatchcase(call.name, tool) for tool in spec.tools)


def check(bounds: Bounds) -> None:
    """Raises UsageError for a hook that could never work."""
    for layer in bounds.layers:
        seen = set()
        for spec in layer.hooks:
            if problem := "its name is used twice; rename one" if spec.name in seen else _problem(spec):
                where = f"{layer.directory}/.agentd/config.toml" if layer.directory else "the config"
                raise UsageError(f"hook {spec.name!r} in {where}: {problem}")
            seen.add(spec.name)


def _problem(spec: HookSpec) -> str | None:
    if not spec.name.strip():
        return "it needs a name"
    if not spec.command.strip() or "\0" in spec.command:
        return "its command is empty or holds a NUL byte"
    if not spec.timeout > 0:
        return "its timeout must be more than 0 seconds"
    if spec.tools and spec.point not in ("pre_tool", "post_tool"):
        return f"there is no call at {spec.point}; remove `tools`, or use pre_tool or post_tool"
    if not spec.modes:
        return "it would run in no mode; remove `modes` to run it in all"
    return None
