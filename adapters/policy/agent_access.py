"""What agent folders add to a workspace's lists. All of it blocks."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec.structs import replace

from adapters.common.agent_files import STATE_NAMES
from adapters.common.paths import is_within
from adapters.policy.agent_definition import KEY_FILES, LINKING, included, links_below, script_folder
from adapters.policy.agent_folders import AgentFolders, steps
from adapters.policy.workspace import own_files
from adapters.policy.workspace_access import (
    Access,
    access,
    covering,
    in_kernel,
    protected_name,
    too_wide_to_hide,
    without,
)
from adapters.policy.workspace_home import credential_stores
from ports.agent_place import Place
from ports.sandbox import Workspace
from ports.tools import ToolError

# A program is one of the agent's own, which keeps its data in the agent's folder.
Runner: TypeAlias = Literal["shell", "program", "hook"]

MOST_MOUNTS = 1500
_MOST_OPENED = 200
_SHARED = ("AGENTS.md", "AW_AGENTS.md", "COMPACT.md", *LINKING)


def for_the_turn(
    workspace: Workspace, agents: AgentFolders, user_home: Path, private: Sequence[Path]
) -> Workspace:
    """With the turn's own agent in reach, and without the keys."""
    own, profile, opened = agents.around.own, workspace.profile, list[str]()
    if own:
        home = os.path.realpath(user_home)
        secrets = [*own_files(private), *credential_stores(home), *agents.keys]
        for path in sorted(set(islice(_needed_by(own, workspace, home), _MOST_OPENED))):
            inside = covering(path, (workspace.root, *profile.readable, *profile.writable))
            in_reach = (inside and access(workspace, path) is not Access.NONE) or covering(path, opened)
            barred = covering(path, secrets) or protected_name(path) or in_kernel(path)
            if not (in_reach or barred or is_within(home, path)):
                opened.append(path)
    workspace = replace(workspace, profile=replace(profile, readable=(*profile.readable, *opened)))
    return replace(workspace, hidden=(*workspace.hidden, *_visible(agents.keys, workspace)))


def _needed_by(own: Place, workspace: Workspace, home: str) -> Iterator[str]:
    def vouched_for(path: str) -> bool:
        """A checkout can hold a link to anywhere, which must not open what is not its own."""
        return own.root is None or (is_within(path, own.root) and not is_within(home, own.root))

    if vouched_for(own.folder) or access(workspace, own.folder) is not Access.NONE:
        yield own.folder
    for link, target in links_below(own.folder, _SHARED, set()):
        if too_wide_to_hide(target) or not os.path.exists(target):
            continue
        is_program = os.path.isfile(target) and os.access(target, os.X_OK)
        if vouched_for(target) or (is_program and access(workspace, target) is not Access.NONE):
            yield target
        beside = script_folder(link, target, own.folder)
        if beside and vouched_for(beside) and not _holds_settings(beside, home):
            yield beside
    yield from (path for path in included(own.folder) if vouched_for(path) and os.path.isfile(path))


def _holds_settings(directory: str, home: str) -> bool:
    """As ~/.config does, for programs that have nothing to do with a script that lies there."""
    parent, name = os.path.split(directory)
    return (parent == home and name.startswith(".")) or parent == f"{home}/.local"


def for_a_command(
    workspace: Workspace, turn: AgentFolders, now: AgentFolders, *, writable: bool, runner: Runner
) -> Workspace:
    """With the folders as they are now, and as they were when the turn began. Raises ToolError."""
    if closed := [root for root in turn.around.roots if not os.access(root, os.R_OK | os.X_OK)]:
        raise ToolError(f"The command was not run: {closed[0]} cannot be searched for agents' keys.")
    keys = now.keys | {path for path in turn.keys - now.keys if _is_real(path) and os.path.isfile(path)}
    if runner == "hook":  # or a planted link would turn a guard's script into an empty file
        keys = {path for path in keys if os.path.basename(path) in (*KEY_FILES, *STATE_NAMES)}
    workspace = replace(workspace, hidden=without(workspace.hidden, turn.keys.__contains__))
    hidden = _visible(keys, workspace)
    read_only = _topmost(_frozen(now, turn, runner) - keys, workspace) if writable else []
    if len(hidden) + len(read_only) > MOST_MOUNTS:
        raise ToolError(
            f"The command was not run: the agent folders around {workspace.root} have over {MOST_MOUNTS} "
            "files to hide or freeze, too many for a sandbox. The user must split the workspace."
        )
    return replace(
        workspace, hidden=(*workspace.hidden, *hidden), read_only=(*workspace.read_only, *read_only)
    )


def _frozen(now: AgentFolders, turn: AgentFolders, runner: Runner) -> set[str]:
    """Of what is absent, only directories: a sandbox stands one in, which would break a file's readers."""
    around = now.around
    frozen = {*filter(os.path.exists, now.frozen), *filter(_is_real, turn.frozen - now.frozen)}
    frozen.update(without(now.reserved, os.path.islink))
    # Only in a folder that is read-only as a whole can no file be planted, and no symlink replaced.
    if around.own and runner != "program" and not is_within(around.cwd, around.own.folder):
        frozen.add(around.own.folder)
    return frozen


def _topmost(frozen: set[str], workspace: Workspace) -> list[str]:
    """The fewest paths to list. A writable place in a frozen one is among them, or it would win by depth."""
    inner = {top for top in (workspace.root, *workspace.profile.writable) if frozen.intersection(steps(top))}
    outer = {path for path in frozen if frozen.isdisjoint(steps(os.path.dirname(path)))}
    return [path for path in sorted(inner | outer) if access(workspace, path) is Access.WRITE]


def _visible(keys: set[str], workspace: Workspace) -> list[str]:
    return [p for p in sorted(keys) if access(workspace, p) is not Access.NONE and os.path.exists(p)]


def _is_real(path: str) -> bool:
    return os.path.exists(path) and os.path.realpath(path) == path
