"""Where each CLI keeps its hooks, and one change to that file."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from agentd.vendor_hooks.files import SettingsFile
from agentd.vendor_hooks.json_syntax import JsonSyntax
from agentd.vendor_hooks.merge import Hooks
from agentd.vendor_hooks.syntax import Syntax

_PLACES = {
    "claude": ("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json"),
    "codex": ("CODEX_HOME", "~/.codex", "config.toml"),
}


def usual_path(cli: str) -> str:
    variable, folder, name = _PLACES[cli]
    return os.path.join(os.path.expanduser(os.environ.get(variable) or folder), name)


class Settings:
    """Edit `hooks`, and then `save`."""

    def __init__(self, cli: str, path: str) -> None:
        self._cli, self._path = cli, path
        self._file = SettingsFile(path)
        self._syntax = _syntax_for(cli, path)
        self.hooks = Hooks(self._syntax, self._file.text, is_new=not self._file.exists)

    def is_changed(self) -> bool:
        return self.hooks.text != self._file.text

    def save(self) -> None:
        if self.hooks.is_husk() and not os.path.islink(self._path):
            self._file.remove()
        else:
            self._file.replace(self.hooks.text)

    def difference(self) -> str:
        from difflib import unified_diff

        # No context: the lines nearby may hold keys.
        old, new = self._file.text.splitlines(), self.hooks.text.splitlines()
        return "\n".join(unified_diff(old, new, self._path, self._path, n=0, lineterm=""))

    def obstacles(self) -> Iterator[str]:
        """Why the CLI may not run the hooks."""
        data = self._syntax.parse(self.hooks.text)
        if self._cli == "codex":
            yield (
                "Codex skips new and changed hooks until you trust them: review them with /hooks in Codex, "
                "or pass --dangerously-bypass-hook-trust to `codex exec`"
            )
            if isinstance(features := data.get("features"), dict) and features.get("hooks") is False:
                yield "`features.hooks = false` in this file turns every hook off"
            return
        if data.get("disableAllHooks") is True:
            yield "`disableAllHooks` in this file turns every hook off"
        with suppress(ValueError):
            json.loads(self.hooks.text)
            return
        yield "this file has comments or trailing commas, for which Claude Code may ignore all of it"


def _syntax_for(cli: str, path: str) -> Syntax:
    if cli == "claude" or path.endswith(".json"):
        return JsonSyntax()
    from agentd.vendor_hooks.toml_syntax import TomlSyntax

    return TomlSyntax()
