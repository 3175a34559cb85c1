"""The `[plugins]` and `[tools.*]` tables, and what a policy plug-in is."""

from typing import Annotated, Any, Protocol

from pydantic import AfterValidator, Field, PositiveFloat

from ports.modes import MODES, Mode
from ports.policy import Verdict
from ports.sandbox import Workspace
from ports.tables import Table
from ports.tools import Action, Approval


def _argv(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or not words[0] or any("\0" in word for word in words):
        raise ValueError('should be a program and its arguments, with no NUL, like ["jq", "."]')
    return words


def _of_an_object(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("type", "object") != "object":
        raise ValueError('should be the JSON Schema of an object: its type is "object"')
    return {"type": "object", "properties": {}, **schema}


class PluginSettings(Table):
    disabled: tuple[str, ...] = ()  # entry points, distributions and bundles
    settings: dict[str, dict[str, Any]] = {}  # by entry point, for its factory
    sandbox: dict[str, dict[str, Any]] = {}  # by bundle, a profile for its hooks
    tool_folder: str | None = None  # of manifests. By default, `tools` beside the config


class CustomToolSettings(Table):
    description: Annotated[str, Field(min_length=1)]
    command: Annotated[tuple[str, ...], AfterValidator(_argv)]
    parameters: Annotated[dict[str, Any], AfterValidator(_of_an_object)] = _of_an_object({})
    timeout: PositiveFloat = 30
    modes: Annotated[tuple[Mode, ...], Field(min_length=1)] = MODES
    approval: Approval | None = None
    read_only: bool = False
    enabled: bool = True
    sandbox: dict[str, Any] = {}  # a profile


class PolicyCheck(Protocol):
    async def check(self, action: Action, workspace: Workspace, mode: Mode) -> Verdict | None:
        """A verdict of "ask" or "denied" tightens the policy's. None, like "allowed", leaves it as it is."""
