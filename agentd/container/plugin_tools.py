"""Custom tools, from the config and from the manifests beside it. Loading blocks."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from pydantic import ValidationError

from adapters.answers.json_schema import JsonSchemaReader, check_schema
from adapters.common.paths import shown
from adapters.common.schemas import can_be_listed
from adapters.common.text_files import read_text
from agentd import places
from agentd.config import config_file
from agentd.gate_settings import ProfileTable
from agentd.settings import Settings
from agentd.tables import explain, read_table
from ports.errors import UsageError
from ports.plugins import CustomToolSettings
from ports.sandbox import Profile
from ports.scene import Scene
from ports.tools import Tool

if TYPE_CHECKING:
    from adapters.plugins.command_tool import Definition

_MANIFEST_BYTES = 256 << 10


class CustomTools:
    def __init__(self, settings: Settings, warnings: list[str]) -> None:
        """Raises UsageError."""
        self._settings, self._warnings = settings, warnings
        self._beside = Path(config_file() or places.config_candidates()[0]).parent
        named = os.path.expanduser(settings.plugins.tool_folder or "tools")
        self._folder = Path(os.path.normpath(self._beside / named))
        self._files = self._manifests()
        self._definitions: list[Definition] = []
        self.folders = [self._folder]
        self.sources = {name: f"[tools.{name}]" for name in settings.tools}  # by name
        for name, path in self._files.items():
            if name in self.sources:
                raise UsageError(f"[tools.{name}] and {shown(str(path))} define the same tool; remove one")
            self.sources[name] = shown(str(path))

    def load(self, private: Sequence[Path]) -> None:
        """A fault in the config raises UsageError, and one in a manifest leaves that tool out."""
        for name, table in self._settings.tools.items():
            self._add(name, table, self._beside, private)
        for name, path in self._files.items():
            try:
                text = read_text(str(path), _MANIFEST_BYTES)
                table = read_table(CustomToolSettings, text.encode(), self.sources[name])
                self._add(name, table, self._folder, private)
            except (UsageError, FileNotFoundError) as error:
                self._warnings.append(f"The tool {name!r} was left out: {error}")

    @property
    def files(self) -> list[Path]:
        """Those that commands name, and that an agent could otherwise change."""
        return [path for definition in self._definitions for path in definition.frozen]

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if not self._definitions:
            return ()
        from adapters.plugins.command_tool import CommandTool

        return [CommandTool(definition, scene, JsonSchemaReader()) for definition in self._definitions]

    def _add(self, name: str, table: CustomToolSettings, base: Path, private: Sequence[Path]) -> None:
        from adapters.plugins.command_tool import define

        if not table.enabled:
            return
        try:
            _check_parameters(table.parameters)
            if not can_be_listed(table.parameters):
                self._warnings.append(
                    f"{self.sources[name]}: Anthropic refuses every request with these parameters; "
                    "name each with up to 64 letters, digits, '_', '.' and '-'"
                )
            profile = profile_from(table.sandbox, "sandbox")
            self._definitions.append(define(name, table, profile, base, self._folder, private))
        except UsageError as error:
            raise UsageError(f"{self.sources[name]}: {error}") from None

    def _manifests(self) -> dict[str, Path]:
        try:
            names = sorted(os.listdir(self._folder))
        except (OSError, ValueError) as error:
            absent = isinstance(error, FileNotFoundError | NotADirectoryError)
            if self._settings.plugins.tool_folder or not absent:
                self._warnings.append(f"No tool was read from {shown(str(self._folder))}: {error}")
            return {}
        paths = [self._folder / name for name in names if name.lower().endswith(".toml") and name[0] != "."]
        return {path.stem: path for path in paths}


def profile_from(table: dict[str, Any], key: str) -> Profile:
    """Raises UsageError."""
    try:
        return msgspec.convert(ProfileTable.model_validate(table).model_dump(), Profile)
    except ValidationError as invalid:
        raise UsageError("; ".join(f"{key}: {explain(ProfileTable, e)}" for e in invalid.errors())) from None


def _check_parameters(schema: dict[str, Any]) -> None:
    try:
        json.dumps(schema, allow_nan=False)  # TOML has dates and infinity too
        check_schema(schema)
    except (UsageError, TypeError, ValueError) as error:
        raise UsageError(f"parameters: {error}") from None
