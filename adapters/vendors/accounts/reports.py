"""A CLI's accounts and models, described for people."""

from anyio import to_thread

from adapters.vendors.account import Account
from adapters.vendors.accounts.catalogue import LISTINGS, Listing
from adapters.vendors.accounts.checkup import lacks_login
from adapters.vendors.accounts.limits import Hold, hold_on
from adapters.vendors.accounts.pool import REFUSED, AccountPool
from adapters.vendors.accounts.probe import Unanswered
from adapters.vendors.accounts.roster import Entry, Roster
from adapters.vendors.capabilities import DEFAULT_MODEL
from adapters.vendors.cli import Cli
from ports.accounts import AccountReport, Quota
from ports.errors import UsageError
from ports.model import ModelError, ModelInfo
from ports.modes import MODES


async def account_report(pool: AccountPool, cli: Cli, roster: Roster, entry: Entry) -> AccountReport:
    reading, thresholds = await pool.meter.read(cli, entry), entry.profile.thresholds
    marks = await to_thread.run_sync(pool.marks.of, cli.name, entry.name, pool.now())
    held = {quota.model: str(hold) for quota in reading.usage if (hold := hold_on(quota, thresholds))}
    held |= {model: str(Hold(REFUSED, until)) for model, until in sorted(marks.items())}
    return AccountReport(
        cli=cli.name,
        account=entry.name,
        source=entry.source,
        pinned=roster.pinned == entry.name,
        unlimited=entry.profile.unlimited,
        thresholds=thresholds,
        usage=reading.usage or (Quota("*", None),),
        unknown=reading.unknown,
        held=held,
        problem=entry.problem,
    )


async def offered_models(pool: AccountPool, cli: Cli) -> tuple[list[str], str | None]:
    """With why the list is incomplete, if it is."""
    listing = LISTINGS.get(cli.name, Listing())
    names, gap = [DEFAULT_MODEL, *listing.aliases], None
    if listing.args:
        try:
            usable = (entry.account for entry in (await pool.rosters.of(cli)).candidates if not entry.problem)
            listed = listing.read(await pool.probe.ask(cli, next(usable, Account("none")), listing.args))
            names, gap = names + listed, None if listed else "it named none"
        except (Unanswered, UsageError) as error:
            gap = str(error)
    return [f"{cli.name}/{name}" for name in names], gap and f"{cli.name} did not list its models: {gap}"


async def why_unusable(pool: AccountPool, cli: Cli, info: ModelInfo) -> str | None:
    if all(f"mode:{mode}" in info.lacks for mode in MODES):
        return info.lacks["mode:auto"]
    try:
        await pool.choose(cli, info.choice)
        roster = await pool.rosters.of(cli)
    except (ModelError, UsageError) as error:
        return str(error)
    if await to_thread.run_sync(lacks_login, pool.probe, cli, roster):
        return f"{cli.name} has no login and no key"
    return None
