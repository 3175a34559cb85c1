"""Which accounts a CLI has. They are read afresh each time, so a new login needs no reload."""

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread

from adapters.common.paths import shown
from adapters.vendors.account import Account, OwnAccount
from adapters.vendors.accounts import asgard
from adapters.vendors.cli import Cli
from ports.accounts import ALIAS, AccountSettings, QuotaProfile
from ports.errors import UsageError, suggestion
from ports.model_choice import ModelChoice
from ports.vendors import VendorSettings

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET")  # a run hides the values of these in the CLI's output


@dataclass(frozen=True, slots=True)
class Entry:
    account: Account
    source: str | None  # None if it has neither a login nor a key
    profile: QuotaProfile = field(default_factory=QuotaProfile)
    folder: Path | None = None
    problem: str | None = None  # why it cannot be used
    warning: str | None = None
    withheld: tuple[str, ...] = ()  # the daemon's keys, which would be billed in place of its login

    @property
    def name(self) -> str:
        return self.account.name


@dataclass(frozen=True, slots=True)
class Roster:
    entries: tuple[Entry, ...]  # sorted
    is_configured: bool = True  # if not, its one entry is the user's own
    pinned: str | None = None

    @property
    def candidates(self) -> list[Entry]:
        return [entry for entry in self.entries if self.pinned in (None, entry.name)]


class Rosters:
    def __init__(
        self,
        tables: Mapping[str, Mapping[str, AccountSettings]],
        environ: Mapping[str, str],
        vendors: Mapping[str, VendorSettings],
    ) -> None:
        self._tables, self._environ, self._vendors = tables, environ, vendors

    async def of(self, cli: Cli) -> Roster:
        """Raises UsageError."""
        own = await OwnAccount(self._environ).choose(cli, ModelChoice(cli.name))
        return await to_thread.run_sync(self._read, cli, own)

    def _read(self, cli: Cli, own: Account) -> Roster:
        tables = self._tables.get(cli.name, {})
        folders = {folder.name: folder for folder in asgard.account_folders(cli.name, self._environ)}
        entries = tuple(
            self._entry(cli, own, alias, tables.get(alias), folders.get(alias))
            for alias in sorted({*tables, *folders})
        )
        variable = asgard.pin_variable(cli.name)
        pinned, names = self._environ.get(variable, "").strip(), [entry.name for entry in entries]
        if pinned and pinned not in (names or [own.name]):
            raise UsageError(f"{variable} names no account of {cli.name}; {suggestion(pinned, names)}")
        return Roster(entries or (self._own_entry(cli, own),), bool(entries), pinned or None)

    def _entry(
        self, cli: Cli, own: Account, alias: str, table: AccountSettings | None, folder: Path | None
    ) -> Entry:
        # Any other key of the daemon's would be used, and billed, in place of this account.
        env = {name: value for name, value in own.env.items() if not SECRET_NAME.search(name)}
        bare = Account(shown(alias), env=env)
        if table and table.api_key_env:
            entry = self._key_entry(cli, bare, table.api_key_env, table.api_key_as)
        elif table and table.directory:
            entry = _login_entry(cli, bare, Path(table.directory))
        elif folder:
            entry = _login_entry(cli, bare, folder)
            if not ALIAS.fullmatch(alias):
                return dataclasses.replace(entry, problem=f"its folder's name does not match {ALIAS.pattern}")
            if not (table and table.model_fields_set):
                return self._with_profile(entry, folder)
        else:
            entry = self._own_entry(cli, dataclasses.replace(own, name=alias))
        return dataclasses.replace(entry, profile=table or QuotaProfile())

    def _own_entry(self, cli: Cli, own: Account) -> Entry:
        """A login beats the daemon's keys, which are there for its API models too."""
        logins = [name for name in cli.login_variables if name in own.env]
        logins += [shown(own.files[name]) for name in cli.credentials[:1] if name in own.files]
        keys = [name for name in own.env if SECRET_NAME.search(name) and name not in logins]
        named = (self._vendors.get(cli.name) or VendorSettings()).pass_env
        withheld = tuple(name for name in keys if logins and name not in named)
        passed = [name for name in keys if name not in withheld]
        # A gateway that those keys were for must not be sent the login.
        urls = [name for name in own.env if name.endswith("_URL") and withheld and not passed]
        env = {name: value for name, value in own.env.items() if name not in (*withheld, *urls)}
        return Entry(dataclasses.replace(own, env=env), next(iter(passed + logins), None), withheld=withheld)

    def _key_entry(self, cli: Cli, bare: Account, variable: str, api_key_as: str | None) -> Entry:
        target, key = api_key_as or next(iter(cli.variables), ""), self._environ.get(variable, "").strip()
        if not SECRET_NAME.search(target):
            problem = (
                f"api_key_as must name the variable that {cli.name} reads, with KEY, TOKEN or SECRET in it"
            )
            return Entry(bare, variable, problem=problem)
        if not key:
            return Entry(bare, variable, problem=f"{variable} is not set")
        if not (key.isascii() and key.isprintable()):
            return Entry(bare, variable, problem=f"{variable} holds a character that no key has")
        return Entry(dataclasses.replace(bare, env={**bare.env, target: key}), variable)

    def _with_profile(self, entry: Entry, folder: Path) -> Entry:
        try:
            name = asgard.profile_name(folder)
            profile = asgard.find_profile(name, self._environ)
            if profile is None and name != asgard.DEFAULT_PROFILE:
                where = shown(str(asgard.config_file(self._environ)))
                warning = f"{where} lacks the profile that its .asgard-profile names, so `default` applies"
                entry = dataclasses.replace(entry, warning=warning)
                profile = asgard.find_profile(asgard.DEFAULT_PROFILE, self._environ)
        except UsageError as error:  # without its thresholds, it would be spent beyond them
            return dataclasses.replace(entry, problem=entry.problem or str(error))
        return dataclasses.replace(entry, profile=profile or QuotaProfile())


def _login_entry(cli: Cli, bare: Account, folder: Path) -> Entry:
    paths = {name: str(folder / os.path.basename(name)) for name in cli.credentials}
    files = {name: path for name, path in paths.items() if os.path.isfile(path) and os.access(path, os.R_OK)}
    lacking = [path for name, path in list(paths.items())[:1] if name not in files]  # the rest are optional
    problem = f"{shown(lacking[0])} is missing or unreadable" if lacking else None
    return Entry(dataclasses.replace(bare, files=files), shown(str(folder)), folder=folder, problem=problem)
