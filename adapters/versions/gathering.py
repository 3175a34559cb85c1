"""Collecting the secrets of a workspace and of the operator. This blocks."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from adapters.common.agent_files import agent_folders
from adapters.common.paths import shown
from adapters.common.text_files import read_bytes
from adapters.versions.keyring import Keyring, as_text, keys_in_runtime
from adapters.versions.runtime_keys import PLACEHOLDERS, SECRET_NAME, key_variables, url_secrets
from ports.errors import UsageError

_MOST_BYTES = 2 << 20
# A shorter value turns up by chance: one that is named as a key, any other of a .env, and a daemon's.
_SHORTEST_KEY, _SHORTEST_VALUE, _SHORTEST_INHERITED = 6, 8, 12
# A setting, and no secret: a word, a number, a path, or a URL with nothing long in its path.
_PLAIN = re.compile(
    r"[a-z]{1,12}|[A-Z]{1,12}|[\d.]{1,8}|(?:https?://[\w.:-]+|~|(?=/))(?:/[a-z\d._-]{0,15})*", re.ASCII
)
_SETTING = re.compile(r"(?:\w+_)?(?:MODEL|LANG|TZ|REGION)(?:_NAME|_ID)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True, repr=False)
class KeySources:
    environ: Mapping[str, str]
    operator_keys: Sequence[str]
    parse_dotenv: Callable[[str], Mapping[str, str]]

    def around(self, top: str, folder: str) -> Keyring:
        """Siblings' count too, since one agent's answer goes into another's history."""
        values = {
            value: f"the variable {shown(name)}"
            for name, value in self.environ.items()
            if SECRET_NAME.search(name) and len(value) >= _SHORTEST_INHERITED and not os.path.isabs(value)
        }
        values |= {key.strip(): "one of the operator's keys" for key in self.operator_keys if _is_key(key)}
        folders = list(dict.fromkeys((top, folder, *agent_folders(top))))
        dotenvs, runtimes = (
            {f"{one}/{name}": _read(f"{one}/{name}", needed=one in (top, folder)) for one in folders}
            for name in (".env", "runtime.json")
        )
        named = {name for data in runtimes.values() for name in key_variables(as_text(data))}
        values |= {self.environ[n]: f"the variable {n}" for n in named if _is_key(self.environ.get(n, ""))}
        for path, data in dotenvs.items():
            for name, value in self._assignments(as_text(data).lstrip("\ufeff")):
                for secret in _secrets(name, value, is_key=name in named or bool(SECRET_NAME.search(name))):
                    values[secret] = f"{shown(name[:60])} of {shown(path)}"
        for path, data in runtimes.items():
            values |= {key: f"a key of {shown(path)}" for *_, key in keys_in_runtime(data) if _is_key(key)}
        return Keyring(values, map(os.path.realpath, dotenvs), map(os.path.realpath, runtimes))

    def _assignments(self, text: str) -> Iterator[tuple[str, str]]:
        """Also those that the parser skips, or that a later line overrides."""
        for line in text.splitlines():
            name, _, value = line.lstrip("# \t").partition("=")
            if parsed := self.parse_dotenv(line):
                yield from parsed.items()
            elif re.fullmatch(r"\w+\s*", name) and (SECRET_NAME.search(name) or "#" not in line):
                yield name.strip(), value.strip().strip("'\"")


def _secrets(name: str, value: str, *, is_key: bool) -> Iterator[str]:
    """Each line too, and a URL's password by itself."""
    in_urls = (value[start:end] for start, end in url_secrets(value, 0, len(value)))
    yield from (part for part in in_urls if _is_key(part) and not _PLAIN.fullmatch(part))
    for piece in {value.strip(), *map(str.strip, value.splitlines())}:
        is_setting = len(piece) < _SHORTEST_VALUE or _PLAIN.fullmatch(piece) or _SETTING.fullmatch(name)
        if _is_key(piece) if is_key else not is_setting:
            yield piece


def _is_key(value: str) -> bool:
    return len(value.strip()) >= _SHORTEST_KEY and value.strip().lower() not in PLACEHOLDERS


def _read(path: str, *, needed: bool) -> bytes:
    """Without the folder's own keys, nothing could be masked, so nothing may be committed."""
    try:
        return b"" if os.path.isdir(path) else read_bytes(path, _MOST_BYTES)
    except FileNotFoundError:
        return b""
    except UsageError:
        if needed:
            raise
        return b""
