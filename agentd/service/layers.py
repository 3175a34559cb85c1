"""A turn's bounds: the operator's config, and then each `.agentd` from the checkout's root down."""

import shlex
from collections.abc import Callable, Collection, Sequence
from itertools import filterfalse
from typing import Any

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from agentd.gate_settings import ProfileTable, RepositorySettings, RulesTable, RuleTable
from agentd.service.narrowing import narrower_bounds, narrower_profile, without_new_hooks
from agentd.settings import Settings
from agentd.tables import read_table
from ports.bounds import Bounds, HookSpec, Layer, ReminderSpec, RuleSpec
from ports.errors import UsageError, suggestion
from ports.mcp import is_mcp_name
from ports.repositories import Repositories, RepositoryConfig
from ports.sandbox import Profile


class LayeredBounds:
    def __init__(
        self,
        settings: Settings,
        repositories: Repositories,
        tools: Collection[str],
        check: Callable[[Bounds], None],
    ) -> None:
        """`check` raises UsageError for bounds that can never work."""
        self._repositories, self._tools, self._check_adapters = repositories, tools, check
        self._operators = Bounds((_layer(settings),), settings.sandbox.kind, _profile(settings.sandbox))
        self._check(self._operators)

    async def bounds_for(self, cwd: str, earlier: Bounds | None = None) -> Bounds:
        if earlier and earlier.origin:  # the worktree's own .agentd is only a copy
            accepted = earlier.relocated(None)
            now = await self.bounds_for(earlier.original(cwd), accepted)
            return without_new_hooks(now, accepted).relocated(earlier.origin)
        bounds = self._operators
        for config in await self._repositories.configs(cwd):
            bounds = await to_thread.run_sync(self._with_repository, bounds, config)
        return bounds if earlier is None else narrower_bounds(bounds, earlier)

    def _with_repository(self, bounds: Bounds, config: RepositoryConfig) -> Bounds:
        settings = read_table(RepositorySettings, config.content, config.path)
        layer, profile = _layer(settings, config.directory), _extended(bounds.profile, settings.sandbox)
        notices = bounds.notices
        if config.trust != "trusted":
            narrowed = narrower_profile(bounds.profile, profile)
            loosening = {
                "allow rules": layer.allow,
                "hooks": layer.hooks,
                "reminders": layer.reminders,
                "wider sandbox": narrowed != profile,
            }
            if ignored := [name for name, found in loosening.items() if found]:
                why = "has changed since it was trusted" if config.trust == "changed" else "is not trusted"
                notices += (
                    f"{config.path} {why}, so these are ignored: {', '.join(ignored)}. "
                    f"To enable them, review them and run: agentd trust {shlex.quote(config.directory)}",
                )
            layer, profile = Layer(layer.directory, ask=layer.ask, deny=layer.deny), narrowed
        bounds = replace(bounds, layers=(*bounds.layers, layer), profile=profile, notices=notices)
        self._check(bounds)
        return bounds

    def _check(self, bounds: Bounds) -> None:
        self._check_adapters(bounds)
        layer = bounds.layers[-1]
        where = f"{layer.directory}/.agentd/config.toml: " if layer.directory else ""
        for hook in layer.hooks:
            if [other.name for other in layer.hooks].count(hook.name) > 1:
                raise UsageError(f"{where}two hooks are named {hook.name!r}; rename one")
            if hook.tools and hook.point not in ("pre_tool", "post_tool"):
                raise UsageError(f"{where}hook {hook.name!r} lists tools, which needs pre_tool or post_tool")
            # A misspelt guard would never fire.
            for tool in filterfalse(is_mcp_name, set(hook.tools).difference(self._tools)):
                raise UsageError(
                    f"{where}hook {hook.name!r} names no tool {tool!r}; {suggestion(tool, self._tools)}"
                )

    async def trust(self, directory: str) -> RepositoryConfig:
        """Settings that could not work are refused, and not trusted."""
        config = replace(await self._repositories.config(directory), trust="trusted")
        await to_thread.run_sync(self._with_repository, self._operators, config)
        await self._repositories.trust(config)
        return config

    async def revoke(self, directory: str) -> bool:
        return await self._repositories.revoke(directory)


def _layer(settings: Settings | RepositorySettings, directory: str | None = None) -> Layer:
    rules: RulesTable = settings.policy
    hooks = msgspec.convert([hook.model_dump() for hook in settings.hooks], tuple[HookSpec, ...])
    reminders = msgspec.convert(
        [entry.model_dump() for entry in settings.reminders], tuple[ReminderSpec, ...]
    )
    return Layer(directory, _rules(rules.allow), _rules(rules.ask), _rules(rules.deny), hooks, reminders)


def _rules(tables: Sequence[RuleTable]) -> tuple[RuleSpec, ...]:
    return tuple(RuleSpec(table.rule, tuple(table.match), tuple(table.not_match)) for table in tables)


def _profile(table: ProfileTable) -> Profile:
    return msgspec.convert(table.model_dump(), Profile)


def _extended(profile: Profile, table: ProfileTable) -> Profile:
    """What the table sets replaces the profile's value, but paths and names add to it."""
    asked = _profile(table)
    changes: dict[str, Any] = {name: getattr(asked, name) for name in table.model_fields_set}
    for name in changes.keys() & {"readable", "writable", "env"}:
        changes[name] = tuple(dict.fromkeys(getattr(profile, name) + changes[name]))
    return replace(profile, **changes)
