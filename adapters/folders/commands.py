"""The executables under tools/."""

import os

from adapters.common.agent_files import own_file
from adapters.common.paths import is_within, shown
from adapters.common.scripts import names_interpreter, script_problem
from adapters.common.walk import walk_files
from adapters.folders.sources import Sources
from ports.errors import UsageError

_SYSTEM = ("/usr", "/bin", "/sbin", "/opt", "/snap", "/nix/store")
_MOST_WARNINGS = 20


def find_commands(sources: Sources, search_path: str) -> tuple[dict[str, str], list[str]]:
    """Real paths by name, and warnings. The last of two with one name wins."""
    commands, warnings = {}, list[str]()
    top = sources.path("tools")
    for path in walk_files(top, warnings=warnings):
        if not os.access(path, os.X_OK):
            if _lacks_only_its_mode(path, top):
                warnings.append(f"a command is left out: {shown(path)} is not executable; run chmod +x on it")
            continue
        name, real = os.path.basename(path), os.path.realpath(path)
        try:
            if shown(name) != name or shown(real) != real:
                raise UsageError(f"the name of {shown(path)} is not printable")
            # A link to an installed program is the usual way to give an agent a command.
            if not _is_installed(name, real, search_path):
                own_file(sources.place, path, trusted=sources.trusted)
            commands[name] = real
            if problem := script_problem(path):
                warnings.append(f"a command will not start: {problem}")
        except UsageError as error:
            warnings.append(f"a command is left out: {error}")
    return dict(sorted(commands.items())), warnings[:_MOST_WARNINGS]


def _lacks_only_its_mode(path: str, top: str) -> bool:
    """A script further down may be a library's, and a link may lead to what must not be read."""
    is_own = os.path.dirname(path) == top and not os.path.islink(path)
    return is_own and os.access(path, os.R_OK) and names_interpreter(path)


def _is_installed(name: str, real: str, search_path: str) -> bool:
    folders = [folder for folder in search_path.split(":") if os.path.isabs(folder)]
    names = {name, os.path.basename(real)}
    return any(is_within(real, top) for top in _SYSTEM) or any(
        os.path.realpath(f"{folder}/{candidate}") == real for folder in folders for candidate in names
    )
