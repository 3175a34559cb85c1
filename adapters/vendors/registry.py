"""The CLIs, by provider name. Each is the `CLI` of a module in `clis`, which is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adapters.vendors.cli import Cli

MODULES = {
    "claude-code": "claude",
    "codex": "codex",
    "gemini-cli": "gemini",
    "opencode": "opencode",
    "agy": "agy",
}


def cli_named(name: str) -> "Cli":
    cli: Cli = import_module(f"adapters.vendors.clis.{MODULES[name]}").CLI
    return cli
