"""Whether a CLI is set up so that turns can run on it. Only its version is asked for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from anyio import to_thread

from adapters.common.paths import shown
from adapters.vendors.account import Account
from adapters.vendors.accounts.probe import Probe, Unanswered
from adapters.vendors.accounts.roster import SECRET_NAME, Entry, Roster, Rosters
from adapters.vendors.capabilities import check_settings, lacks
from adapters.vendors.cli import Cli
from adapters.vendors.identity import load_identity
from adapters.vendors.installation import find_installation
from adapters.vendors.user_settings import read_user_settings
from ports.accounts import CliCheckup, Fault
from ports.errors import UsageError
from ports.modes import MODES, Mode
from ports.sandbox import SandboxStatus

_VERSION = re.compile(r"\d{1,5}\.\d{1,5}\.\d{1,8}")


async def check_up(rosters: Rosters, probe: Probe, cli: Cli, mode: Mode) -> CliCheckup:
    settings, status = probe.settings(cli), await probe.sandbox.status()
    try:
        installation = await to_thread.run_sync(find_installation, cli, settings, probe.environ)
    except UsageError as error:
        fault = Fault(str(error), "Install it, on the PATH that agentd runs with.")
        return CliCheckup(cli.name, await to_thread.run_sync(_is_present, probe, cli), faults=(fault,))
    *interpreter, program = map(shown, installation.argv)
    facts = [f"{program}, run by {interpreter[0]}" if interpreter else program]
    faults = await to_thread.run_sync(
        lambda: [*_of_settings(probe, cli), *_of_modes(probe, cli, status, mode)]
    )
    try:
        if not status.problem:
            version = _VERSION.search(await probe.ask(cli, Account("none"), ("--version",)))
            facts.insert(0, f"version {version[0] if version else 'unknown'}")
    except Unanswered as error:
        fix = f"If that works in a shell, list what it needs to read in vendors.{cli.name}.readable."
        faults.append(Fault(f"`{cli.program} --version` failed: {error}", fix))
    try:
        roster = await rosters.of(cli)
    except UsageError as error:
        faults.append(Fault(str(error), "Correct that."))
    else:
        faults += await to_thread.run_sync(lambda: [*_of_accounts(probe, cli, roster)])
        usable = (entry for entry in roster.candidates if entry.source and not entry.problem)
        facts += [_source_of(cli, entry) for entry in usable]
    return CliCheckup(cli.name, True, tuple(facts), tuple(faults))


def lacks_login(probe: Probe, cli: Cli, roster: Roster) -> bool:
    """Blocks. False if the CLI is set up to sign in by itself, or to need no login."""
    if any(entry.source for entry in roster.candidates) or cli.name == "opencode":  # which has free models
        return False
    settings = probe.settings(cli)
    names = [*settings.env, *(name for name in settings.pass_env if probe.environ.get(name))]
    if any(SECRET_NAME.search(name) or "_USE_" in name for name in names):
        return False
    theirs = dict(settings.settings)
    if cli.user_settings and cli.needs_user_settings:
        with suppress(UsageError):
            theirs |= read_user_settings(cli.users_file(cli.user_settings, probe.environ))
    return not {"model_provider", "apiKeyHelper"} & theirs.keys()


def _source_of(cli: Cli, entry: Entry) -> str:
    unused = f", and not from {' or '.join(entry.withheld)}, which vendors.{cli.name}.pass_env does not name"
    return f"account {entry.name} from {entry.source}{unused if entry.withheld else ''}"


def _is_present(probe: Probe, cli: Cli) -> bool:
    """Though its interpreter may be missing."""
    return any(os.path.exists(os.path.join(path, cli.program)) for path in os.get_exec_path(probe.environ))


def _of_settings(probe: Probe, cli: Cli) -> Iterator[Fault]:
    settings, table = probe.settings(cli), f"vendors.{cli.name}"
    try:
        check_settings(cli, settings)
        load_identity(settings.identity, probe.environ)
    except UsageError as error:
        yield Fault(str(error), f"Correct [{table}] in the config.")
    for name in settings.pass_env:
        if name not in probe.environ:
            detail = f"{table}.pass_env names {name if name.isupper() else 'a variable'}, which is not set"
            yield Fault(detail, "Export it, or take it out.", fatal=False)
    for key, paths in (("plugin_dirs", settings.plugin_dirs), ("readable", settings.readable)):
        for path in paths:
            if not os.path.exists(os.path.expanduser(path)):
                yield Fault(f"{table}.{key} names {path}, which is missing", "Correct the path.", fatal=False)


def _of_modes(probe: Probe, cli: Cli, status: SandboxStatus, default: Mode) -> Iterator[Fault]:
    missing = lacks(cli, probe.settings(cli), status)
    modes = [mode for mode in MODES if f"mode:{mode}" not in missing]
    if not modes:
        yield Fault(missing["mode:auto"], f"See the sandbox check, and vendors.{cli.name}.modes.")
    elif default not in modes:
        detail = f"the default mode, {default}, is refused: {missing[f'mode:{default}']}"
        yield Fault(detail, f"Run it with --mode {modes[0]}, or change policy.mode.", fatal=False)


def _of_accounts(probe: Probe, cli: Cli, roster: Roster) -> Iterator[Fault]:
    if lacks_login(probe, cli, roster):
        key = f", or export {cli.variables[0]}" if cli.variables else ""
        yield Fault("it has no login and no key", f"Log in with `{cli.program}`{key}.", of_login=True)
    has_none = all(entry.problem for entry in roster.candidates)
    for entry in roster.entries:
        if entry.problem:
            fix = "Correct that, or remove the account."
            yield Fault(f"account {entry.name}: {entry.problem}", fix, has_none, of_login=True)
        if entry.warning:
            yield Fault(
                f"account {entry.name}: {entry.warning}", "Add the profile, or correct the name.", False
            )
        yield from _of_permissions(entry)


def _of_permissions(entry: Entry) -> Iterator[Fault]:
    wanted = {
        **({str(entry.folder): 700} if entry.folder else {}),
        **dict.fromkeys(entry.account.files.values(), 600),
    }
    for path, mode in wanted.items():
        with suppress(OSError):
            if (found := os.stat(path).st_mode & 0o777) & 0o077:
                detail = f"account {entry.name}: {shown(path)} has mode {found:o}, which is open to others"
                yield Fault(detail, f"Run `chmod {mode}` on it.", fatal=False)
