"""Reading the user's own settings for a CLI, which agentd never writes."""

import json
import re
import tomllib
from pathlib import Path

from adapters.common.paths import shown
from adapters.common.text_files import read_text
from ports.errors import UsageError
from ports.values import JsonObject

_MOST_BYTES = 64 << 20  # Claude Code keeps its history in the same file
_STRING = r'("(?:[^"\\]|\\.)*+")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[\]}])")


def read_user_settings(path: Path) -> JsonObject:
    """Blocks. Empty if there is no such file. Raises UsageError."""
    if not path.exists() and path.with_suffix(".jsonc").exists():
        path = path.with_suffix(".jsonc")
    try:
        text = read_text(str(path), _MOST_BYTES)
        found = tomllib.loads(text) if path.suffix == ".toml" else _loose_json(text)
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown(str(path))} is not valid: {error}") from None
    if not isinstance(found, dict):
        raise UsageError(f"{shown(str(path))} must hold an object")
    return found


def _loose_json(text: str) -> object:
    """With comments and trailing commas. Lines keep their numbers."""
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return json.loads(_TRAILING_COMMA.sub(lambda found: found[1] or "", text).rstrip() or "{}")
