"""Accounts as Asgard's agentwrapper lays them out. Everything here blocks."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from adapters.common.paths import shown
from adapters.common.text_files import read_text
from adapters.vendors.registry import MODULES, cli_named
from ports.accounts import QuotaProfile
from ports.errors import UsageError

DEFAULT_PROFILE = "default"
_MOST_BYTES = 1 << 18


def pin_variable(cli: str) -> str:
    return f"ASGARD_{MODULES[cli].upper()}_ACCOUNT"


def accounts_folder(cli: str, environ: Mapping[str, str]) -> Path:
    return (_path(environ, "ASGARD_ACCOUNTS_DIR") or Path("/accounts")) / MODULES[cli]


def account_folders(cli: str, environ: Mapping[str, str]) -> list[Path]:
    """Sorted, whether or not their names are aliases. Raises UsageError."""
    folder = accounts_folder(cli, environ)
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        if not (environ.get("ASGARD_ACCOUNTS_DIR") or os.path.lexists(folder)):
            return []  # a closed /accounts may be anything
        raise UsageError(f"cannot list the accounts in {shown(str(folder))}: {error.strerror}") from None
    return [folder / name for name in names if not name.startswith(".") and not os.path.isfile(folder / name)]


def private_paths(environ: Mapping[str, str]) -> list[Path]:
    paths = [path for name in ("ASGARD_ACCOUNTS_DIR", "AW_CONFIG") if (path := _path(environ, name))]
    for cli in MODULES:
        top = accounts_folder(cli, environ)
        folders = [top / name for name in _names(top)]
        paths += [top, *filter(os.path.islink, folders), *linked_logins(cli, folders)]
    return paths


def linked_logins(cli: str, folders: Iterable[Path]) -> list[Path]:
    """A login that is a link lies outside its folder, and must be hidden there too."""
    paths = (folder / os.path.basename(name) for folder in folders for name in cli_named(cli).credentials)
    return [*filter(os.path.islink, paths)]


def profile_name(folder: Path) -> str:
    """Raises UsageError."""
    try:
        return read_text(str(folder / ".asgard-profile"), 4096).strip() or DEFAULT_PROFILE
    except FileNotFoundError:
        return DEFAULT_PROFILE


def config_file(environ: Mapping[str, str]) -> Path:
    return _path(environ, "AW_CONFIG") or Path(environ.get("HOME") or Path.home(), ".config/aw/config.yaml")


def find_profile(name: str, environ: Mapping[str, str]) -> QuotaProfile | None:
    """Raises UsageError."""
    path = str(config_file(environ))
    profiles = _profiles(path)
    if name not in profiles:
        return None
    entry = profiles[name] or {}
    if isinstance(entry, dict):
        entry = {key: value for key, value in entry.items() if value is not None}
    try:
        return QuotaProfile.model_validate(entry)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = ".".join(map(str, ("quota_profiles", name, *error["loc"])))
        shape = "a profile has `unlimited`, or `thresholds` with fractions from 0 to 1"
        raise UsageError(f"{shown(path)}: {key} is not valid; {shape}") from None


def _profiles(path: str) -> dict[str, object]:
    import yaml

    try:
        config = yaml.safe_load(read_text(path, _MOST_BYTES)) or {}
    except FileNotFoundError:
        return {}
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # its message would quote the file, which may hold keys
        raise UsageError(
            f"{shown(path)}{f', line {mark.line + 1}' if mark else ''}: not valid YAML"
        ) from None
    profiles = (config.get("quota_profiles") or {}) if isinstance(config, dict) else None
    if not isinstance(profiles, dict):
        raise UsageError(f"{shown(path)}: quota_profiles should map names to profiles")
    return {str(name): profile for name, profile in profiles.items()}


def _path(environ: Mapping[str, str], variable: str) -> Path | None:
    value = environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(value))) if value else None


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
