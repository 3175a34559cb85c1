"""A subagent's worktree is bound as its original is. The original itself can only be read."""

import os
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from adapters.policy.agent_folders import Surroundings
from adapters.policy.confinement import confined
from adapters.policy.workspace_access import without
from adapters.policy.workspace_survey import Names
from ports.bounds import Origin
from ports.errors import UsageError
from ports.sandbox import Profile, Workspace


def workspace_in(
    origin: Origin, cwd: str, profile: Profile, workspace_for: Callable[[str, Profile], Workspace]
) -> Workspace:
    """What the turn would have in the original, moved. Blocks, and raises UsageError."""
    if not os.path.isdir(cwd) or os.path.realpath(cwd) != cwd:
        raise UsageError(f"the worktree {cwd} is gone")
    readable = tuple(map(origin.original, profile.readable))
    there = workspace_for(origin.original(cwd), replace(profile, readable=readable))
    # Were they `readable`, the rest of either checkout could be read unasked.
    checkouts = without((origin.top, origin.worktree), lambda path: path == cwd or path in there.hidden)
    return replace(
        there,
        root=cwd,
        read_only=(*map(origin.moved, there.read_only), *checkouts),
        hidden=_in_both(origin, there.hidden),
        profile=replace(
            there.profile,
            readable=_in_both(origin, there.profile.readable),
            writable=tuple(map(origin.moved, there.profile.writable)),
        ),
    )


def surroundings_in(origin: Origin, here: Surroundings, there: Surroundings) -> Surroundings:
    """What marks agents' folders may never have been committed. Blocks."""
    roots = (*here.roots, *there.roots, *filter(os.path.isdir, map(origin.moved, there.roots)))
    return replace(here, roots=tuple(dict.fromkeys(roots)), operators=_in_both(origin, there.operators))


def with_original_masked(workspace: Workspace, origin: Origin | None, hides: Names | None) -> Workspace:
    """What the rules hide from a command in the worktree, it must not find in the original. Blocks."""
    if origin is None or hides is None:
        return workspace
    there = Workspace(origin.original(workspace.root), writable=False, hidden=workspace.hidden)
    masked = confined(there, git_writes=False, network=False, hides=hides, freezes=None)
    return replace(workspace, hidden=masked.hidden)


def _in_both(origin: Origin, paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(form for path in paths for form in (path, origin.moved(path))))
