"""All that is plugged in: Python entry points, custom tools and bundles."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from agentd import places
from agentd.container.extensions import Extensions
from agentd.settings import Settings
from ports.errors import UsageError, suggestion
from ports.runtimes import RUNTIME_PROVIDER
from ports.sandbox import Sandbox
from ports.scene import Scene
from ports.tools import Tool

if TYPE_CHECKING:
    from adapters.plugins.entry_points import Declared

_TOOL_NAME = re.compile(r"(?!mcp_)[A-Za-z][A-Za-z0-9_-]{0,63}")


class Plugins(Struct, frozen=True):
    extensions: Extensions
    settings: Settings
    skill_folders: Iterable[str]  # hand it to Skills as it is: it looks again at each turn
    warnings: Sequence[str]
    tool_names: Sequence[str]  # that rules may name, though a tool is disabled or broken
    private: Sequence[Path]  # to keep from agents, like the config: custom tools' folder and files
    tools_for: Callable[[Scene], Awaitable[Sequence[Tool]]]  # the custom tools
    has_guards: bool = False  # a policy or a hook among them can refuse a call, if the gate is asked


def load_plugins(
    settings: Settings, home: Path, embedded: Extensions, sandbox: Sandbox | None = None
) -> Plugins:
    """Blocks. Raises UsageError for a clash of names, and for a guard that cannot be loaded."""
    from adapters.plugins.bundles.store import SkillFolders, Store
    from adapters.plugins.entry_points import declared
    from agentd.container.plugin_bundles import TrustedBundles
    from agentd.container.plugin_tools import CustomTools

    warnings: list[str] = []
    disabled, store = settings.plugins.disabled, Store(home)
    installed = declared(disabled)
    enabled = [one for one in installed if not one.is_among(disabled)]
    custom = CustomTools(settings, warnings)
    _refuse_clashes(settings, embedded, enabled, custom.sources)
    _check_tables("settings", settings.plugins.settings, [one.name for one in installed], warnings)
    _check_tables("sandbox", settings.plugins.sandbox, store.names(), warnings)

    private = [home, Path(places.socket_path()), *map(Path, places.config_candidates()), *custom.folders]
    custom.load(private)
    bundles = TrustedBundles(settings, home, private, sandbox, warnings)
    extensions = _extended(embedded, enabled, settings, warnings)
    return Plugins(
        replace(extensions, hooks=[*extensions.hooks, *bundles.hooks]),
        bundles.settings,
        SkillFolders(store, disabled),
        warnings,
        [*custom.sources, *(one.name for one in installed if one.kind == "tool")],
        [*custom.folders, *custom.files],
        custom.tools_for,
        bool(extensions.policies or extensions.hooks) or bundles.guards_calls,
    )


def _extended(
    embedded: Extensions, enabled: Sequence["Declared"], settings: Settings, warnings: list[str]
) -> Extensions:
    made: list[tuple[Declared, Any]] = []
    for one in enabled:
        try:
            made.append((one, one.make(settings.plugins.settings.get(one.name, {}))))
        except UsageError as error:
            if one.is_guard:
                raise
            warnings.append(str(error))

    def of(kind: str) -> dict[str, Any]:
        return {one.name: product for one, product in made if one.kind == kind}

    return replace(
        embedded,
        tools=[*embedded.tools, *of("tool").values()],
        models={**embedded.models, **of("model")},
        policies={**embedded.policies, **of("policy")},
        judge=next(iter(of("judge").values()), embedded.judge),
        reminders=[*embedded.reminders, *of("reminder").values()],
        hooks=[*embedded.hooks, *of("hook").values()],
    )


def _refuse_clashes(
    settings: Settings, embedded: Extensions, enabled: Sequence["Declared"], custom: dict[str, str]
) -> None:
    claims = [("tool", name, source) for name, source in custom.items()]
    claims += [(one.kind, "" if one.kind == "judge" else one.name, str(one)) for one in enabled]
    owners = _taken(settings, embedded) if claims else {}
    for kind, name, source in claims:
        if kind == "tool" and not _TOOL_NAME.fullmatch(name):
            raise UsageError(
                f"{source}: a tool's name is a letter and up to 63 letters, digits, '_' and '-', "
                "and does not start with mcp_"
            )
        if owner := owners.get((kind, name)):
            what = "the judge" if kind == "judge" else f"the {kind} {name!r}"
            raise UsageError(
                f"{source} and {owner} both want to be {what}; rename one, or name it in plugins.disabled"
            )
        owners[kind, name] = source


def _taken(settings: Settings, embedded: Extensions) -> dict[tuple[str, str], str]:
    from adapters.models.known_providers import BUILT_IN
    from adapters.vendors.registry import MODULES
    from agentd.container.equipment import built_in_tool_names

    ours, theirs = "agentd's own", "the embedding program's"
    return {
        **{("tool", name): ours for name in built_in_tool_names(settings)},
        **{("tool", tool.spec.name): theirs for tool in embedded.tools},
        **{("model", name): ours for name in (*BUILT_IN, *MODULES, RUNTIME_PROVIDER, "script")},
        **{("model", name): f"[providers.{name}]" for name in settings.providers},
        **{("model", name): theirs for name in embedded.models},
        **{("policy", name): theirs for name in embedded.policies},
        **({("judge", ""): theirs} if embedded.judge else {}),
    }


def _check_tables(key: str, tables: Iterable[str], names: Sequence[str], warnings: list[str]) -> None:
    """A guard that the operator has configured may not be where it was thought to be."""
    warnings += [
        f"[plugins.{key}.{name}] is for a plug-in that is not installed; {suggestion(name, names)}"
        for name in tables
        if name not in names
    ]
