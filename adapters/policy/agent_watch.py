"""What must be compared after a command, since its sandbox cannot freeze it. All of it blocks."""

import os

from msgspec.structs import asdict

from adapters.common.agent_files import MARKERS, STATE_NAMES
from adapters.common.links import links_on_the_way
from adapters.policy.agent_definition import DEFINITION, KEY_FILES, LINKING, included, links_below, target_of
from adapters.policy.agent_folders import AgentFolders, steps
from adapters.policy.workspace_access import Access, access, covering, protected_name
from ports.policy import Watch, WatchedWorkspace
from ports.sandbox import SandboxStatus, Workspace


def with_watch(workspace: Workspace, now: AgentFolders, sandbox: SandboxStatus) -> Workspace:
    """`workspace` is the command's, with its masks."""
    writable = (*([workspace.root] if workspace.writable else ()), *workspace.profile.writable)
    if not writable:
        return workspace

    def exposed(directory: str) -> bool:
        if sandbox.masks:
            return access(workspace, directory) is Access.WRITE
        return covering(directory, writable) is not None

    tops = (*now.around.roots, *now.around.operators)
    keys = [f"{top}/.env" for top in tops]
    keys += [f"{folder}/{name}" for folder in sorted(now.folders) for name in KEY_FILES]
    paths = {*keys, *(f"{step}/{marker}" for step in steps(workspace.root) for marker in MARKERS)}
    walked: set[str] = set()
    for folder in now.folders:
        # The links of a read-only folder can still lead through a place that is not.
        own = DEFINITION if exposed(folder) else DEFINITION.intersection(now.links_in[folder])
        paths.update(f"{folder}/{name}" for name in own)
        paths.update(path for path, _ in links_below(folder, LINKING, walked))
        included(folder, paths)
    names = {name for path in paths for name in _deciding(path)}
    # A read-only directory, or its stand-in, cannot be replaced, so a change there is the user's.
    names -= {n for n in names if os.path.basename(n) in LINKING and not exposed(n)}
    names.update(link for entry in now.entries for link in links_on_the_way(entry))
    watch = Watch(
        writable,
        tuple(sorted(n for n in names if exposed(os.path.dirname(n)) and not protected_name(n))),
        tops,
        tuple(key for key in keys if sandbox.kind == "off" or any(map(exposed, _parents(key)))),
        bare=not sandbox.masks,
    )
    return WatchedWorkspace(**asdict(workspace), watch=watch)


def _deciding(path: str) -> list[str]:
    """The links that a path leads through, and where it ends."""
    links = links_on_the_way(path)
    if links and os.path.basename(path) in STATE_NAMES:  # the daemon may make what these lead to
        return links
    return [*links, *filter(None, [target_of(path) if links else os.path.normpath(path)])]


def _parents(path: str) -> list[str]:
    return [os.path.dirname(name) for name in _deciding(path)]
