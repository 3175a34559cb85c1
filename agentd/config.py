"""Loading the settings, with errors that name the file or variable, the key and the fix."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from agentd import places
from agentd.http.addresses import is_loopback, split_listen
from agentd.settings import Settings
from agentd.tables import explain, key_paths, parse_toml, unknown_key
from ports.errors import UsageError, require_extra

_PREFIX = "AGENTD_"
_PLACES = ("config", "home", "socket")
# Also under a misspelt key or table. The config's other URLs are all HTTP.
_LIKE_A_JOURNAL_URL = rb"""(?im)^(?!\s*#).*(postgres(ql)?://|\bdbname=|\burl["']?\s*=(?!\s*["']http))"""


def config_file() -> str | None:
    candidates = places.config_candidates()
    return candidates[0] if len(candidates) == 1 else next(filter(os.path.lexists, candidates), None)


def load_settings() -> Settings:
    """From `AGENTD_*` variables and the config file. Raises UsageError."""
    path = config_file()
    table = _read(path) if path else {}
    problems = [*_misspelt_variables()]
    # Checked here because the constructor would take a key like _env_prefix as an option.
    problems += [
        f"{path}: {unknown_key(Settings, (key,))}" for key in table if key not in Settings.model_fields
    ]
    if not problems:
        try:
            return Settings(**table)
        except ValidationError as invalid:
            problems = [_explain(error, path) for error in invalid.errors()]
        except SettingsError as error:
            field = re.search(r'field "(\w+)"', str(error))
            name = _PREFIX + (field[1].upper() if field else "*")
            name = " or ".join(filter(_is_not_json, _nested_variables(name))) or name
            problems = [f'{name}: write a list or a table as JSON, like ["a", "b"]']
    raise UsageError("\n".join(problems))


def may_name_postgres() -> bool:
    """For a config that does not load. False only if nothing in it looks like `journal.url`."""
    if any(name.upper() in ("AGENTD_JOURNAL", "AGENTD_JOURNAL__URL") for name in os.environ):
        return True
    try:
        with open(config_file() or os.devnull, "rb") as file:
            return bool(re.search(_LIKE_A_JOURNAL_URL, file.read().replace(b"\0", b"")))  # it may be UTF-16
    except OSError:
        return True


def check_servable(settings: Settings) -> None:
    """Refuse what only a daemon would act on, and cannot."""
    http = settings.http
    if not http.listen:
        return
    require_extra("prometheus_client", "http", "http.listen")
    if http.auth == "none" and not is_loopback(split_listen(http.listen)[0]):
        raise UsageError(f'http.auth = "none" serves only loopback, and {http.listen} is not; use a token')
    if http.auth == "none" and "token_env" in http.model_fields_set:
        raise UsageError('http.token_env is set, but http.auth = "none" would not ask for it; remove one')
    if http.cwd and http.workspace_root:
        raise UsageError("http.cwd and http.workspace_root are both set; remove one")
    for key, names in {"http.secrets": http.secrets, "sandbox.env": settings.sandbox.env}.items():
        if http.token_env in names:
            raise UsageError(f"{key} would give commands the HTTP token; take {http.token_env} out of it")


def check_assumptions(settings: Settings, variables: Mapping[str, str]) -> None:
    """Refuse a client whose own `AGENTD_*` variables would be ignored."""
    for name, text in variables.items():
        if os.environ.get(name) == text:
            continue
        value: Any = settings.model_dump(mode="json")
        for key in name.removeprefix(_PREFIX).lower().split("__"):
            value = value.get(key) if isinstance(value, dict) else None
        wanted = text
        with suppress(ValueError, RecursionError):
            wanted = json.loads(text)
        if value not in (text, wanted):
            raise UsageError(
                f"{name} differs from the daemon's setting, which applies; "
                "unset it, change the daemon's config, or use --standalone"
            )


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            return parse_toml(file.read(), path)
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}; check AGENTD_CONFIG") from None


def _misspelt_variables() -> Iterator[str]:
    """Other `AGENTD_` names are left alone, since the config can name a variable of any name."""
    known = ["__".join(path) for path in key_paths(Settings) if not path[-1].endswith("_env")]
    for name in os.environ:
        key = name.removeprefix(_PREFIX).lower()
        section, nested, _ = key.partition("__")
        if not name.startswith(_PREFIX) or section in (*Settings.model_fields, *_PLACES):
            continue
        if nested:
            yield f"{name}: {unknown_key(Settings, (section,))}"
        elif near := difflib.get_close_matches(key, known, n=1, cutoff=0.8):
            yield f"{name} is not a setting; did you mean {_PREFIX}{near[0].upper()}?"


def _nested_variables(table: str) -> list[str]:
    return sorted(name for name in os.environ if name.upper().startswith(f"{table}__"))


def _is_not_json(variable: str) -> bool:
    try:
        json.loads(os.environ[variable] or "null")
    except (ValueError, RecursionError):
        return True
    return False


def _explain(error: Mapping[str, Any], path: str | None) -> str:
    keys = tuple(key for key in error["loc"] if isinstance(key, str))
    variables = (_PREFIX + "__".join(keys[:depth]).upper() for depth in range(len(keys), 0, -1))
    source = next((name for name in variables if os.environ.get(name)), path)
    return f"{source}: {explain(Settings, error)}"
