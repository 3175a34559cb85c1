"""`agentd hooks` and `agentd hook`: for the hooks of Claude Code, Codex and Gemini CLI."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any, NoReturn

from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import FAILED, Exit

if TYPE_CHECKING:
    from agentd.vendor_hooks.settings import Settings

EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")


class _NeverBlocking(ArgumentParser):
    """To a CLI, a hook's exit code 2 means "block". So bad usage exits 1, and is not left to the parent."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        arguments, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return arguments, unknown

    def error(self, message: str) -> NoReturn:
        self.exit(FAILED, f"{self.prog}: error: {message}\n")


def register(commands: Commands) -> None:
    add = commands.group("hooks", "install or uninstall a hook in Claude Code or Codex").add
    sub = add("install", install, "add a hook to a CLI's settings", "claude --log ~/claude.log", TWO_OUTPUTS)
    _flags(sub)
    choice = sub.add_mutually_exclusive_group()
    choice.add_argument("--command", dest="line", metavar="CMD", help="for a shell; default: agentd hook")
    choice.add_argument("--log", metavar="FILE", help="have `agentd hook` append to this file")
    _flags(add("uninstall", uninstall, "remove the hooks that `install` added", "codex", TWO_OUTPUTS))

    example = "--last answer < payload.json\n\nIt prints on stdout only when asked to, and never exits 2."
    sub = commands.add("hook", hook, "read a Claude Code, Codex or Gemini CLI hook's payload", example)
    sub.__class__ = _NeverBlocking
    sub.add_argument("--output", choices=TWO_OUTPUTS, help="print on stdout; default: a summary on stderr")
    sub.add_argument("--log", metavar="FILE", help="append the summary to this file")
    sub.add_argument("--last", choices=("answer", "turn"), help="print this from the transcript")
    sub.add_argument("--transcript", metavar="FILE", help="read this one, and no payload")


def _flags(sub: ArgumentParser) -> None:
    sub.add_argument("cli", choices=("claude", "codex"))
    events = f"repeatable; default: {', '.join(EVENTS)}"
    sub.add_argument("--event", action="append", choices=EVENTS, metavar="EVENT", help=events)
    sub.add_argument("--file", metavar="PATH", help="such as a project's; default: the user's settings")
    sub.add_argument("--dry-run", action="store_true", help="show the change, and make none")


def install(arguments: Namespace) -> int:
    from agentd.systemd.units import own_command

    command = arguments.line
    if command is None:
        log = ["--log", os.path.abspath(os.path.expanduser(arguments.log))] if arguments.log else []
        command = shlex.join([*own_command(), "hook", *log])
    if not command.strip() or not command.isprintable() or command.endswith("\\"):
        raise Exit("the hook's command must be one line of printable text")
    for obstacle in _edit(arguments, command).obstacles():
        terminal.progress(f"agentd: note: {obstacle}")
    return 0


def uninstall(arguments: Namespace) -> int:
    _edit(arguments, None)
    return 0


def hook(arguments: Namespace) -> int:
    from agentd.cli.hook_reading import read

    return read(arguments)


def _edit(arguments: Namespace, command: str | None) -> "Settings":
    from agentd.vendor_hooks import Unusable
    from agentd.vendor_hooks.settings import Settings, usual_path

    path = os.path.abspath(os.path.expanduser(arguments.file or usual_path(arguments.cli)))
    try:
        settings = Settings(arguments.cli, path)
        if command is None:
            settings.hooks.uninstall(arguments.event or settings.hooks.events())
        else:
            settings.hooks.install(arguments.event or EVENTS, command)
        if settings.is_changed() and not arguments.dry_run:
            settings.save()
    except Unusable as error:
        raise Exit(f"{path} was left alone: {error}") from None
    except RecursionError:
        raise Exit(f"{path} was left alone: it is nested too deeply") from None
    except OSError as error:
        raise Exit(f"{path} was left alone: {error.strerror}", FAILED) from None

    if not settings.is_changed():
        text = f"{'Already installed' if command else 'No hook of agentd is'} in {path}"
    elif arguments.dry_run:
        text = settings.difference()
    else:
        text = f"{'Installed in' if command else 'Uninstalled from'} {path}"
    outcome = {"path": path, "changed": settings.is_changed(), "dry_run": arguments.dry_run}
    terminal.confirm(arguments.output, outcome, text)
    return settings
