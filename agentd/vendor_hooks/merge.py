"""Putting our hook among a CLI's own, and taking it out again.

Both CLIs keep `hooks.EVENT[].hooks[].command`, and give that to a shell. So a shell comment marks a
command as ours, whatever it runs, and needs no key that either might refuse.
"""

from collections.abc import Iterable
from typing import Any

from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.syntax import Keys, Syntax, value_at

_MARK = " # agentd"
_MARK_OF_OUR_FILE = " # agentd, in a new file"


class Hooks:
    """A settings file's text. Each edit is also made on its data, and the two must agree."""

    def __init__(self, syntax: Syntax, text: str, *, is_new: bool) -> None:
        self.text = text
        self._syntax = syntax
        self._data = syntax.parse(text)
        if not isinstance(self._data.get("hooks", {}), dict):
            raise Unusable("`hooks` must map each event to a list")
        commands = (value_at(self._data, keys)["command"] for e in self.events() for keys in self._ours(e))
        self._is_our_file = is_new or any(command.endswith(_MARK_OF_OUR_FILE) for command in commands)

    def events(self) -> list[str]:
        return list(self._data.get("hooks", {}))

    def is_husk(self) -> bool:
        """Nothing is left in a file that was made for our hooks."""
        return self._is_our_file and self.text.strip() in ("", "{}")

    def install(self, events: Iterable[str], command: str) -> None:
        command += _MARK_OF_OUR_FILE if self._is_our_file else _MARK
        for event in events:
            if not (ours := self._ours(event)):
                self._add(event, {"hooks": [{"type": "command", "command": command}]})
                continue
            if (hook := value_at(self._data, ours[0]))["command"] != command:
                hook["command"] = command
                self._accept(self._syntax.change(self.text, (*ours[0], "command"), command))
            for keys in reversed(ours[1:]):
                self._drop(keys)

    def uninstall(self, events: Iterable[str]) -> None:
        for event in events:
            for keys in reversed(self._ours(event)):
                self._drop(keys)

    def _ours(self, event: str) -> list[Keys]:
        return [
            ("hooks", event, group_index, "hooks", index)
            for group_index, group in _tables_in(self._data.get("hooks", {}).get(event))
            for index, hook in _tables_in(group.get("hooks"))
            if str(hook.get("command")).endswith((_MARK, _MARK_OF_OUR_FILE))
        ]

    def _add(self, event: str, group: dict[str, Any]) -> None:
        if "hooks" not in self._data:
            text = self._syntax.add(self.text, ("hooks",), {event: [group]})
        elif event not in self._data["hooks"]:
            text = self._syntax.add(self.text, ("hooks", event), [group])
        elif isinstance(groups := self._data["hooks"][event], list):
            text = self._syntax.add(self.text, ("hooks", event, len(groups)), group)
        else:
            raise Unusable(f"`hooks.{event}` must be a list")
        self._data.setdefault("hooks", {}).setdefault(event, []).append(group)
        self._accept(text)

    def _drop(self, keys: Keys) -> None:
        """With whatever held nothing else. A group's matcher is nothing without its hooks."""
        for holder in (keys[:3], keys[:2], keys[:1]):
            if len(value_at(self._data, keys[:-1])) > 1:
                break
            keys = holder
        del value_at(self._data, keys[:-1])[keys[-1]]
        self._accept(self._syntax.drop(self.text, keys))

    def _accept(self, text: str) -> None:
        try:
            agrees = _comparable(self._syntax.parse(text)) == _comparable(self._data)
        except Unusable:
            agrees = False
        if not agrees:
            raise Unusable(
                "its hooks are written in a way that cannot be edited safely, as with a repeated key"
            )
        self.text = text


def _tables_in(value: object) -> list[tuple[int, dict[str, Any]]]:
    members = enumerate(value if isinstance(value, list) else ())
    return [(index, member) for index, member in members if isinstance(member, dict)]


def _comparable(data: dict[str, Any]) -> object:
    """The rest goes by its repr, since NaN equals nothing."""
    return data.get("hooks", {}), repr({key: value for key, value in data.items() if key != "hooks"})
