"""Loading the settings, with errors that name the file or variable, the key and the fix."""

import codecs
import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_settings import SettingsError

from agentd import places
from agentd.settings import Settings
from ports.errors import UsageError, suggestion

_PREFIX = "AGENTD_"
_PLACES = ("config", "home", "socket")


def config_file() -> str | None:
    candidates = places.config_candidates()
    return candidates[0] if len(candidates) == 1 else next(filter(os.path.lexists, candidates), None)


def load_settings() -> Settings:
    """From `AGENTD_*` variables and the config file. Raises UsageError."""
    path = config_file()
    table = _read(path) if path else {}
    problems = [*_misspelt_variables()]
    # Checked here because the constructor would take a key like _env_prefix as an option.
    problems += [f"{path}: {_unknown_key((key,))}" for key in table if key not in Settings.model_fields]
    if not problems:
        try:
            return Settings(**table)
        except ValidationError as invalid:
            problems = [_explain(error, path) for error in invalid.errors()]
        except SettingsError as error:
            field = re.search(r'field "(\w+)"', str(error))
            name = _PREFIX + (field[1].upper() if field else "*")
            problems = [f'{name}: write a list or a table as JSON, like ["a", "b"]']
    raise UsageError("\n".join(problems))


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
            data = file.read()
        utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(data.decode("utf-16" if utf16 else "utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}; check AGENTD_CONFIG") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def _misspelt_variables() -> Iterator[str]:
    """Other `AGENTD_` names are left alone, since the config can name a variable of any name."""
    known = ["__".join(path) for path in _key_paths() if not path[-1].endswith("_env")]
    for name in os.environ:
        key = name.removeprefix(_PREFIX).lower()
        section, nested, _ = key.partition("__")
        if not name.startswith(_PREFIX) or section in (*Settings.model_fields, *_PLACES):
            continue
        if nested:
            yield f"{name}: {_unknown_key((section,))}"
        elif near := difflib.get_close_matches(key, known, n=1, cutoff=0.8):
            yield f"{name} is not a setting; did you mean {_PREFIX}{near[0].upper()}?"


def _explain(error: Mapping[str, Any], path: str | None) -> str:
    keys = tuple(key for key in error["loc"] if isinstance(key, str))
    variables = (_PREFIX + "__".join(keys[:depth]).upper() for depth in range(len(keys), 0, -1))
    source = next((name for name in variables if os.environ.get(name)), path)
    if error["type"] == "extra_forbidden":
        return f"{source}: {_unknown_key(keys)}"
    message = "should be a table" if error["type"] in ("model_type", "dict_type") else error["msg"]
    return f"{source}: {'.'.join(keys)}: {message.removeprefix('Input ').removeprefix('Value error, ')}"


def _unknown_key(keys: Sequence[str]) -> str:
    valid = _valid_keys(keys[:-1])
    # A key under the wrong heading is as common as a misspelt one.
    elsewhere = [".".join(path) for path in _key_paths() if path[-1] == keys[-1]]
    hint = f"did you mean {elsewhere[0]!r}?" if elsewhere else suggestion(keys[-1], valid)
    return f"unknown key {'.'.join(keys)!r}; {hint}"


def _valid_keys(parents: Sequence[str]) -> list[str]:
    kind: Any = Settings
    for key in parents:
        kind = get_args(kind)[1] if get_origin(kind) is dict else kind.model_fields[key].annotation
        if get_origin(kind) is not dict:
            kind = next(filter(_is_table, get_args(kind)), kind)
    return list(kind.model_fields)


def _key_paths() -> Iterator[tuple[str, ...]]:
    for name, field in Settings.model_fields.items():
        yield (name,)
        if _is_table(field.annotation):
            yield from ((name, key) for key in _valid_keys([name]))


def _is_table(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)
