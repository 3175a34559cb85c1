"""`agentd models` and `agentd quota`, which work on the local config."""

import time
from argparse import Namespace
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from agentd.cli import exits, terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands

if TYPE_CHECKING:
    from agentd.settings import Settings
    from ports.accounts import AccountReport, ModelReport

T = TypeVar("T")

_PRICE = {True: "known", False: "unknown", None: "-"}


def register(commands: Commands) -> None:
    commands.add("models", models, "list the models, and say which can be used", "", TWO_OUTPUTS)
    sub = commands.add("quota", quota, "show each agent CLI's accounts and quota", "claude-code", TWO_OUTPUTS)
    sub.add_argument("cli", metavar="CLI", nargs="?", help="default: all that are installed or have accounts")
    sub.add_argument("--reset", action="store_true", help="first forget which accounts runs found spent")


def models(arguments: Namespace) -> int:
    from agentd.container.inventory import list_models

    found, gaps = _look(list_models)
    if arguments.output == "json":
        return _show_json({"models": found, "warnings": gaps})
    terminal.table([("MODEL", "VARIANTS", "WINDOW", "PRICE", "ROLE", "USABLE"), *map(_model_row, found)])
    for gap in gaps:
        terminal.progress(f"agentd: {gap}")
    return 0


def quota(arguments: Namespace) -> int:
    from agentd.container.inventory import list_accounts

    found = _look(lambda settings: list_accounts(settings, arguments.cli, reset=arguments.reset))
    if arguments.output == "json":
        return _show_json({"accounts": found})
    if not found:
        terminal.progress("No agent CLI is installed, and none has an account.")
        return 0
    rows = [
        [terminal.exact(cell) for cell in (one.cli, one.account + " (pinned)" * one.pinned, *row)]
        for one in found
        for row in _quota_rows(one)
    ]
    terminal.table([("CLI", "ACCOUNT", "MODEL", "LIMIT", "LEFT", "REFRESHES", "NOTE"), *rows])
    return 0


def _look(listing: "Callable[[Settings], Awaitable[T]]") -> T:
    import anyio

    from agentd.config import load_settings
    from agentd.logs import default_to_standard_logging

    default_to_standard_logging()
    with exits.in_this_process():
        return anyio.run(listing, load_settings())


def _show_json(value: object) -> int:
    import msgspec

    terminal.show_json(msgspec.to_builtins(value))
    return 0


def _model_row(model: "ModelReport") -> list[str]:
    window = f"{model.context_window:,}" if model.context_window else "unknown"
    usable = "yes" if model.usable else f"no: {model.reason}"
    cells = (
        model.name,
        ",".join(model.variants),
        window,
        _PRICE[model.priced],
        ",".join(model.roles),
        usable,
    )
    return [terminal.exact(cell) for cell in cells]


def _quota_rows(account: "AccountReport") -> Iterator[tuple[str, ...]]:
    held = {model: f"not used: {reason}" for model, reason in account.held.items()}
    if account.problem:
        yield "*", "-", "unknown", "-", f"not used: {account.problem}"
    elif account.unknown:
        yield "*", "-", "unlimited" if account.unlimited else "unknown", "-", account.unknown
    for usage in account.usage:
        for limit in usage.limits:
            when = limit.refresh_date and time.strftime(
                "%Y-%m-%d %H:%M %Z", time.localtime(limit.refresh_date)
            )
            yield (
                usage.model,
                limit.name,
                f"{limit.remaining * 100:.3g}%",
                when or "-",
                held.pop(usage.model, ""),
            )
    for model, note in held.items():
        yield model, "-", "-", "-", note
