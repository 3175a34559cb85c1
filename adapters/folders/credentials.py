"""Which of a folder's variables are keys, and so are kept from its commands. This blocks."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from adapters.common.agent_files import agent_folders
from adapters.common.text_files import read_text
from adapters.folders.runtime_file import RuntimeFile
from adapters.folders.runtimes import CREDENTIAL_HEADER, destination, key_text
from adapters.folders.sources import MOST_BYTES
from adapters.folders.variables import Variables, names_in
from ports.errors import UsageError

_CREDENTIAL_FIELD = re.compile("auth|key|token(?!s)|secret|passw|credential", re.IGNORECASE)
_ENDPOINT = re.compile(r"(?:\w+://)?([^/?]*@)?([^/?]*)(.*)", re.DOTALL)
_SHORTEST_REAL_KEY = 8  # a shorter one, such as "none", turns up in other values by chance


def parted(variables: Variables, runtime: RuntimeFile | None) -> tuple[dict[str, str], tuple[str, ...]]:
    """The variables for commands, and the values of the keys."""
    files, daemon = variables.files, variables.daemon
    known = {**daemon.environ, **files.variables}
    own = list(_written(runtime, known)) if runtime else []
    if runtime and not runtime.written("apiKey"):
        own.append(key_text(runtime, *destination(runtime)))
    # What the agent's own .env sets is meant for it, whatever its siblings use that name for.
    others = [*_of_siblings(variables), *(f"${name}" for name in daemon.key_names())]
    names = _names(own) | (_names(others) - files.own_names)
    keys = {*_values(own, known), *_values(others, files.shared), *daemon.model_keys()} - {""}
    env = {
        name: value
        for name, value in files.variables.items()
        if name not in names
        and not any(key in value if len(key) >= _SHORTEST_REAL_KEY else key == value for key in keys)
    }
    return env, tuple(sorted(keys))


def _names(texts: list[str]) -> set[str]:
    return {name for text in texts for name in names_in(text)}


def _values(texts: list[str], known: Mapping[str, str]) -> list[str]:
    literal = [text.strip().removeprefix("Bearer ") for text in texts if not names_in(text)]
    return [*literal, *(known.get(name, "").strip() for name in _names(texts))]


def _of_siblings(variables: Variables) -> Iterator[str]:
    files = variables.files
    for folder in agent_folders(files.top) if files.shared else ():
        if os.path.realpath(folder) == files.place.folder:
            continue
        with suppress(FileNotFoundError, UsageError):
            text = read_text(f"{folder}/runtime.json", MOST_BYTES)
            try:
                yield from _written(RuntimeFile(text, variables), files.shared)
            except UsageError:  # it is broken, so any of them may be its key
                yield from (f"${name}" for name in names_in(text))


def _written(file: RuntimeFile, known: Mapping[str, str]) -> Iterator[str]:
    """Whatever may stand for a key, with its variables still in it."""
    if key := file.written("apiKey"):
        yield str(key)
    yield from _fields(file.written("extraHeaders"), CREDENTIAL_HEADER)
    yield from _fields(file.written("extraBody"), _CREDENTIAL_FIELD)
    if parts := _ENDPOINT.fullmatch(str(file.written("endpoint"))):
        user, host, rest = parts.groups("")
        whole = [name for name in names_in(host) if re.search("[?@]", known.get(name, ""))]
        yield from (f"${name}" for name in (*names_in(user), *whole, *names_in(rest)))


def _fields(top: Any, telling: re.Pattern[str]) -> Iterator[str]:
    pending = [(top, False)]
    while pending:
        value, secret = pending.pop()
        if isinstance(value, dict):
            pending += ((item, secret or bool(telling.search(name))) for name, item in value.items())
        elif isinstance(value, list):
            pending += ((item, secret) for item in value)
        elif secret and isinstance(value, str):
            yield value
