"""Which models a CLI offers, and their context windows."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from adapters.vendors.cli import Cli
from adapters.vendors.output import parse_object

_USUAL_WINDOW = 1_048_576
_CATALOGUED = ("claude-code", "agy", "opencode")  # by agentwrapper
_WINDOWS = {
    **dict.fromkeys(
        ("claude-opus-4-6-thinking", "claude-opus-5-5", "claude-sonnet-4-6", "claude-sonnet-5-5"), 256_000
    ),
    "opencode/ling-3.0-flash-fin-free": 262_144,
    "opencode/nemotron-3-ultra-free": 262_144,
    "opencode/nemotron-3.5-lightning-free": 262_144,
    "opencode/big-pickle": 200_000,
}
_NAME = r"\w[\w.:@/-]{0,199}"


class Listing(NamedTuple):
    aliases: tuple[str, ...] = ()
    args: tuple[str, ...] = ()  # that make the CLI print its models
    read: Callable[[str], list[str]] = lambda output: []


def context_window(cli: Cli, model: str) -> int | None:
    """`model` has neither the CLI's name nor a variant after a slash."""
    name = model.lower()
    base = re.sub(r"-(low|medium|high)$", "", name) if cli.name == "agy" else name
    usual = _USUAL_WINDOW if cli.name in _CATALOGUED else cli.context_window
    return _WINDOWS.get(name) or _WINDOWS.get(base) or usual


def _first_column(output: str) -> list[str]:
    return re.findall(rf"^({_NAME})(?:\t.*| {{2}}.*)?\r?$", output, re.MULTILINE | re.ASCII)


def _codex(output: str) -> list[str]:
    models, names = (parse_object(output) or {}).get("models"), []
    for model in models if isinstance(models, list) else ():
        match model:
            case {"slug": str(name), "visibility": "list"} if re.fullmatch(_NAME, name, re.ASCII):
                names.append(name)
    return names


LISTINGS: Mapping[str, Listing] = {
    "claude-code": Listing(("fable", "opus", "sonnet", "haiku")),
    "codex": Listing((), ("debug", "models", "--bundled"), _codex),
    "gemini-cli": Listing(("auto", "pro", "flash", "flash-lite")),
    "opencode": Listing((), ("models",), _first_column),
    "agy": Listing((), ("models",), _first_column),
}
