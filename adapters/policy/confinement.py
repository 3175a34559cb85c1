"""The workspace as one command gets it: with what it was granted, less what the rules protect."""

import os
from pathlib import PurePath

from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.common.repository import Checkout, find_checkout
from adapters.policy.workspace_access import (
    Access,
    access,
    covering,
    protected_name,
    too_wide_to_hide,
    without,
)
from adapters.policy.workspace_survey import Match, Names, survey
from ports.sandbox import Workspace
from ports.tools import ToolError

MOST_MOUNTS = 800  # for the matches, and for the directories on the way to them


def confined(
    workspace: Workspace,
    *,
    git_writes: bool,
    network: bool,
    writable: bool = True,
    hides: Names | None,
    freezes: Names | None,
) -> Workspace:
    """Blocks. Raises ToolError if the command cannot be confined.

    The walk is cheap only when it is given the same, or equal, predicates as the last time.
    """
    profile = replace(workspace.profile, network=True) if network else workspace.profile
    if not writable:
        profile = replace(profile, readable=profile.readable + profile.writable, writable=())
    workspace = replace(workspace, writable=workspace.writable and writable, profile=profile)
    git_writes = workspace.writable and (git_writes or profile.git_writes)
    workspace = replace(workspace, profile=replace(profile, git_writes=git_writes))

    entry, checkout = os.path.join(workspace.root, ".git"), find_checkout(workspace.root)
    # A worktree's .git is a file that git only reads, and that says where the user's own git will look.
    lifted = entry if git_writes and not os.path.isfile(entry) and not os.path.islink(entry) else None
    workspace = replace(workspace, read_only=without(workspace.read_only, lambda path: path == lifted))
    if checkout and checkout.git != entry and checkout.top != "/":
        workspace = _with_checkout(workspace, checkout, git_writes)
    _refuse_symlinks(workspace)
    return _with_matches(workspace, _matches(workspace, hides, freezes, lifted))


def _with_checkout(workspace: Workspace, checkout: Checkout, git_writes: bool) -> Workspace:
    """Lists the parts that lie outside the workspace, or a private /tmp would cover them."""
    root, git, profile, read_only = workspace.root, checkout.git, workspace.profile, workspace.read_only
    parts = (checkout.top, git) if checkout.verified else (checkout.top,)
    readable = without(
        parts, lambda path: is_within(path, root) or access(workspace, path) is not Access.READ
    )
    ours = checkout.verified or (is_within(git, root) and not protected_name(git))
    if git_writes and ours and access(workspace, git) is not Access.NONE and ".agentd" not in git.split("/"):
        read_only = without(read_only, lambda path: path == git)
        if not is_within(git, root):
            profile = replace(profile, writable=(*profile.writable, git))
    readable = without(profile.readable + readable, lambda path: covering(path, {git} & {*profile.writable}))
    return replace(workspace, read_only=read_only, profile=replace(profile, readable=readable))


def _refuse_symlinks(workspace: Workspace) -> None:
    """These were resolved when the turn began. A mount would follow a link that a command has made since."""
    frozen = workspace.read_only if workspace.writable else ()
    for path in (workspace.root, *frozen, *workspace.profile.readable, *workspace.profile.writable):
        if os.path.realpath(path) != path:
            raise ToolError(
                f"The command was not run: {path} now leads through a symlink, which the user must remove."
            )


def _matches(
    workspace: Workspace, hides: Names | None, freezes: Names | None, lifted: str | None
) -> dict[str, bool]:
    """Each path to protect, and whether to hide it."""
    root, profile = workspace.root, workspace.profile
    found = {path: False for path in profile.writable if freezes and freezes(path, os.path.isdir(path))}
    for opened in (*profile.readable, *profile.writable):
        if hides and not is_within(root, opened) and hides(opened, os.path.isdir(opened)):
            found[opened] = True
    if not hides and not workspace.writable:
        return found
    mounts: set[PurePath] = set()
    skipped = {*workspace.hidden, "/proc", "/sys", "/dev"}
    for match in survey(root, hides, freezes, skipped=skipped, lifted=lifted):
        path = _safe_target(match, root) if match.is_link else match.path
        # Listing as read-only what is hidden would open it.
        if path and access(workspace, path) > (Access.NONE if match.hide else Access.READ):
            found[path] = match.hide or found.get(path, False)
            mounts.update((PurePath(path), *PurePath(path).parents))
            if len(mounts) > MOST_MOUNTS:
                raise ToolError(
                    f"The command was not run: too many files in {root} must be hidden or read-only, such "
                    f"as {path!r}, and a sandbox takes about {MOST_MOUNTS} mounts. The user must make the "
                    "deny rules name whole directories, or choose a narrower working directory."
                )
    return found


def _safe_target(link: Match, root: str) -> str | None:
    """An agent can make a link to anything, so not every target may be taken away from hooks and git."""
    try:
        target = os.path.realpath(link.path, strict=True)
    except (OSError, RecursionError):
        return None
    needed = too_wide_to_hide(target) and not (root != "/" and is_within(target, root))
    return None if needed or is_within(root, target) or protected_name(target) else target


def _with_matches(workspace: Workspace, found: dict[str, bool]) -> Workspace:
    """A rule beats whatever is listed below its match, which would otherwise win by being deeper."""
    if not found:
        return workspace
    hidden = [path for path, hide in found.items() if hide]
    profile = workspace.profile
    demoted = tuple(path for path in profile.writable if covering(path, found))

    def in_sight(*paths: str) -> tuple[str, ...]:
        return without(paths, lambda path: covering(path, hidden))

    return replace(
        workspace,
        hidden=(*workspace.hidden, *hidden),
        read_only=in_sight(*workspace.read_only, *(path for path, hide in found.items() if not hide)),
        profile=replace(
            profile,
            readable=in_sight(*profile.readable, *demoted),
            writable=without(profile.writable, demoted.__contains__),
        ),
    )
