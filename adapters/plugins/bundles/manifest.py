"""A bundle's plugin.json, and the places that it names. This blocks, and raises UsageError."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from adapters.common.paths import display, is_within
from adapters.common.text_files import decode_text, read_bytes
from ports.errors import UsageError
from ports.values import JsonObject

FILE = ".claude-plugin/plugin.json"
ROOT_VARIABLE = "${CLAUDE_PLUGIN_ROOT}"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_JSON_BYTES = 1 << 20

T = TypeVar("T")


class BundleManifest(Struct, frozen=True):
    root: Path  # a real path
    fields: JsonObject

    @classmethod
    def read(cls, root: Path) -> "BundleManifest":
        return cls(root, _object(root / FILE, FILE) if os.path.lexists(root / FILE) else {})

    def text(self, key: str) -> str:
        return " ".join(str(self.fields.get(key) or "").split())[:200]

    def paths(self, key: str, default: str) -> list[Path]:
        """Those that exist: the usual one, and the manifest's."""
        found = [self.root / default] if (self.root / default).exists() else []
        for named in self._listed(key):
            if isinstance(named, dict):
                continue
            path = os.path.normpath(self.root / str(named).replace(ROOT_VARIABLE, "."))
            if not (os.path.exists(path) and is_within(os.path.realpath(path), str(self.root))):
                raise UsageError(f"{FILE}: {key} names {named!r}, which is not in the bundle")
            found.append(Path(path))
        return list(dict.fromkeys(found))

    def has_inline(self, key: str) -> bool:
        return any(isinstance(one, dict) for one in self._listed(key))

    def tables(self, key: str, default: str) -> Iterator[tuple[str, JsonObject]]:
        """From files and from the manifest itself, each with its source. One may be wrapped in `key`."""
        names = [display(str(path), str(self.root)) for path in self.paths(key, default)]
        found = [(name, _object(self.root / name, name)) for name in names]
        for source, table in (*found, *((FILE, one) for one in self._listed(key) if isinstance(one, dict))):
            yield source, converted(table.get(key, table), JsonObject, f"{source}: {key}")

    def _listed(self, key: str) -> list[Any]:
        value = self.fields.get(key) or []
        return value if isinstance(value, list) else [value]


def converted(value: Any, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {error}") from None


def _object(path: Path, name: str) -> JsonObject:
    try:
        text = decode_text(read_bytes(str(path), _JSON_BYTES), name)
        value = json.loads(text, object_pairs_hook=_without_repeats)
        if b"\\u0000" in msgspec.json.encode(value).replace(b"\\\\", b""):  # which refuses a lone surrogate
            raise ValueError("a string holds a NUL")
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}, line {error.lineno}: this is not JSON ({error.msg})") from None
    except (ValueError, RecursionError, FileNotFoundError) as error:
        raise UsageError(f"{name} cannot be used: {error}") from None
    return converted(value, JsonObject, name)


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    """Or a second "PreToolUse" would silently take the place of the first."""
    table: JsonObject = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is repeated")
        table[key] = value
    return table
