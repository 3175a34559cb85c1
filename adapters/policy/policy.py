"""The policy port. An action gets the strictest verdict of its parts: deny, then ask, then allow."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread

from adapters.common.paths import is_within
from adapters.policy.commands import files_read, runs_another
from adapters.policy.rules import SHELL, RuleSet
from adapters.policy.shell import Words, plain_commands
from adapters.policy.workspace import why_unreadable, why_unwritable, workspace_for
from ports.bounds import Bounds
from ports.modes import READING_MODES, Mode
from ports.policy import Verdict
from ports.sandbox import Profile, Sandbox, Workspace
from ports.tools import Action, Manifest

_STRICTNESS = ("allowed", "ask", "denied")
# A restriction on a path holds whichever tool of its kind is used.
_READERS = ("read_file", "grep", "list_files")
_WRITERS = ("write_file", "edit_file")
_UNCHECKABLE = Verdict("ask", "shell", "a line that cannot be held against the bash rules needs approval")


class RulePolicy:
    def __init__(
        self, tools: Collection[str], sandbox: Sandbox, user_home: Path, private: Sequence[Path]
    ) -> None:
        self._tools, self._sandbox, self._user_home, self._private = tools, sandbox, user_home, private

    def check(self, bounds: Bounds) -> None:
        RuleSet(bounds).check_tools(self._tools)

    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> "TurnRules":
        self.check(bounds)
        workspace = await to_thread.run_sync(
            workspace_for, cwd, mode, bounds.profile, self._user_home, self._private
        )
        return TurnRules(RuleSet(bounds), mode, workspace)


@dataclass(frozen=True, slots=True)
class TurnRules:
    rules: RuleSet
    mode: Mode
    workspace: Workspace

    async def decide(self, action: Action, manifest: Manifest) -> Verdict:
        if action.command is None:
            return self._strictest(action)
        return await to_thread.run_sync(self._strictest, action)  # it parses, and resolves paths

    async def confine(self, action: Action) -> Workspace:
        return self.workspace

    async def confine_hook(self, profile: Profile) -> Workspace:
        return self.workspace

    def may_read(self, path: str) -> bool:
        return not (why_unreadable(self.workspace, path) or self._restriction(_READERS, path))

    def _strictest(self, action: Action) -> Verdict:
        verdicts = filter(None, self._on_parts(action))
        return max(verdicts, key=lambda verdict: _STRICTNESS.index(verdict.outcome))

    def _on_parts(self, action: Action) -> Iterator[Verdict | None]:
        tool = action.tool
        yield self.rules.restriction((tool,), lambda rule: rule.whole_tool)
        for path in action.reads:
            yield from self._on_read(tool, path)
        for path in action.writes:
            yield from self._on_write(tool, path)
        if action.command is not None:
            yield from self._on_line(action.command)
        elif action.read_only:
            yield self._by_mode()
        elif not action.writes:
            yield self._beyond_reading(self.rules.permission(tool), f"calling {tool}")

    def _on_read(self, tool: str, path: str) -> Iterator[Verdict | None]:
        if problem := why_unreadable(self.workspace, path):
            yield Verdict("denied", "workspace", problem)
        yield self._restriction((tool, *_READERS), path)
        if not is_within(path, self.workspace.root):
            yield self.rules.permission(tool) or self._beyond_reading(
                None, f"reading outside the workspace ({path})"
            )

    def _on_write(self, tool: str, path: str) -> Iterator[Verdict | None]:
        root = self.workspace.root
        permission = self.rules.permission(tool, lambda rule: rule.matches_path(path, root))
        yield self._beyond_reading(permission, f"writing {os.path.relpath(path, root)}")
        if problem := why_unwritable(self.workspace, path):
            yield Verdict("denied", "workspace", problem)
        yield self._restriction((tool, *_WRITERS), path)

    def _on_line(self, line: str) -> Iterator[Verdict | None]:
        commands = plain_commands(line)
        opaque = commands is None or any(map(runs_another, commands))
        if opaque and self.rules.restriction((SHELL,), lambda _: True):
            yield _UNCHECKABLE
        if commands is None:
            yield self._beyond_reading(self.rules.permission(SHELL), "a line with more than plain commands")
            return
        moved = any(words[0] in ("cd", "pushd") for words in commands)
        for words in commands:
            yield from self._on_command(words, moved=moved)

    def _on_command(self, words: Words, *, moved: bool) -> Iterator[Verdict | None]:
        spellings = (words, (os.path.basename(words[0]), *words[1:]))
        yield self.rules.restriction((SHELL,), lambda rule: any(map(rule.matches_command, spellings)))
        root, names = self.workspace.root, files_read(words)
        paths = [os.path.realpath(os.path.join(root, name)) for name in names or ()]
        yield from (self._restriction(_READERS, path) for path in paths)
        inside = all(is_within(path, root) and not why_unreadable(self.workspace, path) for path in paths)
        if names is not None and inside and not moved:  # after a cd, the same names mean other files
            yield self._by_mode()
        else:
            permission = self.rules.permission(SHELL, lambda rule: rule.matches_command(words))
            yield self._beyond_reading(permission, f"running {words[0]}")

    def _restriction(self, tools: Sequence[str], path: str) -> Verdict | None:
        root = self.workspace.root
        return self.rules.restriction(
            tools, lambda rule: not rule.whole_tool and rule.matches_path(path, root)
        )

    def _beyond_reading(self, permission: Verdict | None, what: str) -> Verdict:
        """The verdict on anything that is not a read in the workspace."""
        if self.mode in READING_MODES:
            return Verdict("denied", "mode:readonly", f"{what} is not possible in mode readonly")
        if permission or self.mode == "auto":
            return permission or self._by_mode()
        return Verdict("ask", "mode:standard", f"{what} needs approval in mode standard")

    def _by_mode(self) -> Verdict:
        return Verdict("allowed", f"mode:{self.mode}")
