"""A tool and a policy. agentd calls each class with its `[plugins.settings.NAME]` table."""

import os
from typing import Any

from agentd.api import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolSpec, Verdict, Workspace


class CountWords:
    spec = ToolSpec(
        "count_words",
        "Count the words of a text.",
        {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    )
    manifest = Manifest(read_only=True)

    def __init__(self, settings: dict[str, Any]) -> None:
        self._shortest = int(settings.get("shortest", 1))

    async def plan(self, arguments: dict[str, Any], workspace: Workspace) -> Action:
        if not isinstance(arguments.get("text"), str):
            raise ToolError("'text' must be a string.")
        return Action(self.spec.name)

    async def run(self, arguments: dict[str, Any], action: Action, context: ToolContext) -> ToolOutput:
        return ToolOutput(str(sum(len(word) >= self._shortest for word in arguments["text"].split())))


class LockFiles:
    """Keeps the file tools off lock files, which a package manager should write."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._names = settings.get("names", ["package-lock.json", "uv.lock"])

    async def check(self, action: Action, workspace: Workspace, mode: str) -> Verdict | None:
        for name in map(os.path.basename, action.writes):
            if name in self._names:
                return Verdict("denied", "lock_files", f"{name} is generated; run the package manager")
        return None
