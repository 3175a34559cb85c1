"""All that is plugged in: Python entry points, custom tools and bundles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from agentd.container.extensions import Extensions
from agentd.settings import Settings
from ports.scene import Scene
from ports.tools import Tool


@dataclass(frozen=True, slots=True)
class Plugins:
    extensions: Extensions
    settings: Settings
    skill_folders: Iterable[str] = ()  # hand it to Skills as it is: it looks again at each turn
    warnings: Sequence[str] = ()
    tool_names: Sequence[str] = ()  # that rules may name, beside those of `extensions.tools`
    private: Sequence[Path] = ()  # to keep from agents, like the config: the folder of manifests

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return ()


def load_plugins(settings: Settings, home: Path, embedded: Extensions) -> Plugins:
    """Blocks. Raises UsageError."""
    return Plugins(embedded, settings)
