"""Where agent folders are, and where their links may lead. This blocks."""

import os
import stat
from pathlib import Path

from adapters.common.links import way_to
from adapters.common.paths import is_within, relative, shown
from ports.agent_place import Place
from ports.errors import UsageError

MARKERS = ("AGENTD_ROOT", "WACKYPUB_ROOT")
DEFINING_FILES = ("AGENTS.md", "AW_AGENTS.md", "runtime.json", "session.jsonl")
STATE_NAMES = ("MEMORY.md", "session.jsonl", "session.lock", "scratchpad")
ALLOWED_AGENTS_FILES = ("AGENTD_ALLOWED_AGENTS", "WACKYPUB_ALLOWED_AGENTS")  # the first that exists decides
SET_ASIDE = ".undone-"  # in the name of what a command had planted
# Of the instructions with their includes. The policy must look as far as the loader does.
MOST_PROMPT_BYTES, MOST_MENTIONS = 2 << 20, 5000

# Private even inside a workspace: a checkout's author cannot see them, and must not get to.
_PRIVATE = frozenset(
    {".git", ".agentd", ".ssh", ".aws", ".gnupg", ".netrc", ".npmrc", ".pypirc", ".git-credentials"}
)


def workspace_root(cwd: str) -> str | None:
    """The nearest directory that holds a marker, resolved."""
    start = Path(os.path.realpath(cwd))
    for folder in (start, *start.parents):
        if any(os.path.isfile(folder / marker) for marker in MARKERS) and not is_shared(str(folder)):
            return str(folder)
    return None


def is_shared(folder: str) -> bool:
    """Whether anyone could have put a file there, as in /tmp."""
    try:
        return bool(os.stat(folder).st_mode & stat.S_ISVTX)
    except OSError:
        return True


def holds_home(folder: str) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), folder)


def is_agent_folder(folder: str) -> bool:
    defined = any(os.path.lexists(os.path.join(folder, name)) for name in DEFINING_FILES)
    return defined and not (SET_ASIDE in os.path.basename(folder) and os.path.islink(folder))


def agent_folders(root: str) -> list[str]:
    """The path `root/NAME` of each agent, in name order. Any of them may be a symlink."""
    try:
        names = sorted(os.listdir(root))
    except OSError:
        return []
    return [folder for name in names if is_agent_folder(folder := os.path.join(root, name))]


def own_file(place: Place, path: str, *, trusted: bool) -> str:
    """The real path of one of an agent's files, which need not exist. A relative path starts at its folder.

    Raises UsageError if that is a file of keys or, unless `trusted`, lies outside the workspace.
    """
    real = reachable_file(place, path, trusted=trusted)
    # A shared .env or runtime.json can have any name.
    linked = (f"{place.folder}/.env", f"{place.folder}/runtime.json", f"{place.root or place.folder}/.env")
    name = os.path.basename(real)
    if name.startswith(".env") or name == "runtime.json" or real in map(os.path.realpath, linked):
        raise UsageError(f"{_leading(place, path, real)} a file that holds keys, so it is not used")
    return real


def reachable_file(place: Place, path: str, *, trusted: bool) -> str:
    """As `own_file`, but it may hold keys."""
    try:
        real = way_to(os.path.join(place.folder, path))[-1]
    except (OSError, ValueError):
        raise UsageError(f"{shown(os.path.join(place.folder, path))} cannot be followed") from None
    if os.path.islink(real):
        raise UsageError(f"{shown(os.path.join(place.folder, path))} is a symlink that loops")
    if trusted:
        return real
    # A marker in the home directory does not make all of it the agent's.
    shared = [place.root] if place.root and not holds_home(place.root) else []
    top = next((top for top in (place.folder, place.state, *shared) if is_within(real, top)), None)
    if top is not None and _PRIVATE.isdisjoint(relative(real, top).split("/")):
        return real
    where = "outside the workspace" if top is None else "private"
    raise UsageError(
        f"{_leading(place, path, real)} {where}; to allow that, run `agentd trust {shown(place.folder)}`"
    )


def _leading(place: Place, path: str, real: str) -> str:
    named = os.path.normpath(os.path.join(place.folder, path))
    return f"{shown(named)} is" if named == real else f"{shown(named)} leads to {shown(real)}, which is"
