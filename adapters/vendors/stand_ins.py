"""Tools that stand in at the gate for a CLI's own. They plan as ours do, and then only say "go ahead"."""

from collections.abc import Sequence

from adapters.vendors.native_calls import OTHER, PATCH, PREFIX
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, Tool, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.values import JsonObject

GO_AHEAD = "Allowed, for the CLI to run. A note follows with the result, if the CLI reports one."
# What else our tool needs before it will plan. None of it changes the action.
_FILLERS: dict[str, JsonObject] = {
    "bash": {},
    "read_file": {},
    "list_files": {},
    "grep": {"pattern": "."},
    "write_file": {"content": ""},
    "edit_file": {"old_string": "old", "new_string": "new"},
}
NAMES = tuple(PREFIX + name for name in (*_FILLERS, PATCH, OTHER))
# With native tools on, lending these too would only make the model choose.
DUPLICATES = (*_FILLERS, "read_job", "stop_job")


def stand_ins(core: Sequence[Tool]) -> list[Tool]:
    ours = {tool.spec.name: tool for tool in core if tool.spec.name in _FILLERS}
    tools: list[Tool] = [_Like(name, tool) for name, tool in ours.items()]
    if "edit_file" in ours:
        tools.append(_Patch(PATCH, ours["edit_file"]))
    return [*tools, _StandIn(OTHER)]


def stand_ins_for(tools: Sequence[str]) -> list[str]:
    patches = [PATCH] if {"edit_file", "write_file"}.intersection(tools) else []
    return [PREFIX + name for name in (*(tool for tool in tools if tool in _FILLERS), *patches)]


class _StandIn:
    """For a tool whose effects are unknown."""

    def __init__(self, name: str) -> None:
        self.spec = ToolSpec(PREFIX + name, "A tool of a vendor's CLI.", {"type": "object"})
        self.manifest = Manifest(listed=False)

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        return Action(self.spec.name)

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        return ToolOutput(GO_AHEAD, bounded=True)


class _Like(_StandIn):
    def __init__(self, name: str, ours: Tool) -> None:
        super().__init__(name)
        self._ours = ours
        theirs = ours.manifest
        self.manifest = Manifest(
            theirs.read_only, theirs.modes, theirs.approval, theirs.described, listed=False
        )

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        name = self._ours.spec.name
        key = "command" if name == "bash" else "path"
        return await self._ours.plan({key: arguments.get(key), **_FILLERS[name]}, workspace)


class _Patch(_Like):
    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        if not isinstance(paths := arguments.get("paths"), list) or not paths:
            raise ToolError("The patch names no file.")
        writes: list[str] = []
        for path in paths:
            writes += (await super().plan({"path": path}, workspace)).writes
        return Action(self._ours.spec.name, writes=tuple(dict.fromkeys(writes)))
