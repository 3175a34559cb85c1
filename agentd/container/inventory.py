"""What `agentd models` and `agentd quota` show, from the local config and without the service."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar, get_args

import anyio
from anyio import to_thread

from adapters.models.known_providers import DEFAULT_MODELS
from adapters.sandbox.choose import choose_sandbox
from adapters.vendors.accounts import reports
from adapters.vendors.accounts.catalogue import context_window
from adapters.vendors.accounts.pool import AccountPool
from adapters.vendors.cli import Cli
from adapters.vendors.installation import find_installation
from adapters.vendors.registry import MODULES, cli_named
from agentd import places
from agentd.container.accounts import accounts_for
from agentd.container.models import closing, model_router
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.accounts import AccountReport, ModelReport
from ports.errors import UsageError, suggestion
from ports.model import Model
from ports.model_choice import Effort

T = TypeVar("T")

_AT_ONCE = 4  # each is a whole CLI


async def list_accounts(settings: Settings, only: str | None, *, reset: bool) -> list[AccountReport]:
    """Raises UsageError."""
    if only and only not in MODULES:
        raise UsageError(f"{only!r} is no CLI that agentd knows; {suggestion(only, MODULES)}")
    pool, jobs = await _pool(settings), []
    for cli in map(cli_named, [only] if only else MODULES):
        if reset:
            try:
                await to_thread.run_sync(pool.marks.clear, cli.name)
            except OSError as error:
                raise UsageError(f"cannot remove {error.filename}: {error.strerror}") from None
        roster = await pool.rosters.of(cli)
        if only or roster.is_configured or await _is_installed(pool, cli):
            jobs += [partial(reports.account_report, pool, cli, roster, entry) for entry in roster.entries]
    return await gathered(jobs)


async def list_models(settings: Settings) -> tuple[list[ModelReport], list[str]]:
    """With what could not be listed. Raises UsageError."""
    pool = await _pool(settings)
    async with closing(await model_router(settings)) as router:
        roles = model_roles(settings, router.default_model())
        clis = [cli for cli in map(cli_named, MODULES) if await _is_installed(pool, cli)]
        offers = await gathered([partial(reports.offered_models, pool, cli) for cli in clis])
        names = [*roles, *settings.models, *map("/".join, DEFAULT_MODELS.items())]
        names += [name for offered, _ in offers for name in offered]
        found: dict[str, ModelReport] = {}
        for name in names:
            if (bare := _without_variant(name)) not in found:
                uses = (role for used in roles if _without_variant(used) == bare for role in roles[used])
                found[bare] = await _model_report(name, tuple(dict.fromkeys(uses)), settings, router, pool)
    return list(found.values()), [gap for _, gap in offers if gap]


def model_roles(settings: Settings, implied: str | None) -> Mapping[str, Sequence[str]]:
    """What the config uses each model for."""
    roles: dict[str, list[str]] = {}
    for role, name in (
        ("default", settings.model or implied),
        *(("fallback", name) for name in settings.fallback_models),
        ("judge", settings.judge.model),
        ("vision", settings.vision.model),
    ):
        if name:
            roles.setdefault(name, []).append(role)
    return roles


async def gathered(jobs: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    results: dict[int, T] = {}
    limiter = anyio.CapacityLimiter(_AT_ONCE)

    async def run(number: int, job: Callable[[], Awaitable[T]]) -> None:
        async with limiter:
            results[number] = await job()

    async with anyio.create_task_group() as tasks:
        for number, job in enumerate(jobs):
            tasks.start_soon(run, number, job)
    return [results[number] for number in sorted(results)]


async def _model_report(
    name: str, roles: tuple[str, ...], settings: Settings, router: Model, pool: AccountPool
) -> ModelReport:
    bare = _without_variant(name)
    provider, _, model = bare.partition("/")
    cli, table = cli_named(provider) if provider in MODULES else None, settings.models.get(bare)
    # An API model gets the nearest that it has.
    variants = (*cli.efforts, *cli.variants) if cli else get_args(Effort)
    window = (table and table.context_window) or (context_window(cli, model) if cli else None)
    reason: str | None
    try:
        info = await router.describe(name, os.curdir)
    except UsageError as error:
        priced, reason = False if cli else None, str(error)
    else:
        window, priced = window or info.context_window, info.priced
        reason = await reports.why_unusable(pool, cli, info) if cli else None
        if not (reason or priced) and (settings.limits.max_cost or settings.limits.max_daily_cost):
            reason = "its price is unknown, so the config's cap on cost cannot be kept"
    return ModelReport(bare, "cli" if cli else "api", roles, variants, window, priced, not reason, reason)


def _without_variant(name: str) -> str:
    base, _, last = name.rpartition("/")
    others = cli_named(provider).variants if (provider := name.partition("/")[0]) in MODULES else ()
    return base if "/" in base and last.lower() in (*get_args(Effort), *others) else name


async def _pool(settings: Settings) -> AccountPool:
    environ = await to_thread.run_sync(environment)
    return accounts_for(settings, environ, choose_sandbox(settings.sandbox.kind), Path(places.home()))


async def _is_installed(pool: AccountPool, cli: Cli) -> bool:
    try:
        await to_thread.run_sync(find_installation, cli, pool.probe.settings(cli), pool.probe.environ)
    except UsageError:
        return False
    return True
