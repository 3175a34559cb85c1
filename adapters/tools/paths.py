"""From the paths that a model writes to real ones, and back."""

import difflib
import itertools
import os

from adapters.common.paths import display
from adapters.tools.cached import is_real
from ports.tools import ToolContext, ToolError
from ports.values import well_formed

_MAX_PATH_BYTES = 4095
_MAX_NAME_BYTES = 255
_NAMES_COMPARED = 2000


def resolve(path: str, root: str) -> str:
    """Absolute, with no symlink in it."""
    if path == "~" or path.startswith("~/"):
        path = os.path.expanduser(path)
    joined = os.fsencode(os.path.join(root, path))
    if len(joined) > _MAX_PATH_BYTES or max(map(len, joined.split(b"/"))) > _MAX_NAME_BYTES:
        raise ToolError(
            f"'path' is too long: at most {_MAX_PATH_BYTES} bytes, and {_MAX_NAME_BYTES} for each name in it."
        )
    try:
        resolved = os.path.realpath(os.fsdecode(joined))
    except RecursionError:
        raise ToolError("'path' leads through too many symbolic links.") from None
    if well_formed(resolved) != resolved:
        raise ToolError("'path' leads to a name that is not valid UTF-8. Use bash for it.")
    return resolved


def resolve_at_once(path: str, root: str) -> str | None:
    """As `resolve`, for a plain path to a file that was used lately. It never blocks."""
    joined = os.path.join(root, path)
    is_plain = not path.startswith("~") and joined.isascii() and os.path.normpath(joined) == joined
    return joined if is_plain and not joined.startswith("//") and is_real(joined) else None


def resolve_file(path: str, root: str) -> str:
    if not path or path.endswith("/"):
        raise ToolError("'path' must name a file, not a directory.")
    return resolve(path, root)


def not_found(path: str, context: ToolContext) -> ToolError:
    message = f"{display(path, context.workspace.root)} does not exist."
    if (near := _near_path(path)) and context.may_read(near) and context.may_read(os.path.realpath(near)):
        message += f" Did you mean {display(near, context.workspace.root)}?"
    return ToolError(message)


def _near_path(path: str) -> str | None:
    """An existing path that is spelt nearly the same, name by name."""
    found = "/"
    for name in path.split("/"):
        if not os.path.lexists(os.path.join(found, name)):
            try:
                with os.scandir(found) as entries:
                    names = {
                        entry.name.lower(): entry.name for entry in itertools.islice(entries, _NAMES_COMPARED)
                    }
            except OSError:
                return None
            if not (nearest := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.7)):
                return None
            name = names[nearest[0]]
        found = os.path.join(found, name)
    return found
