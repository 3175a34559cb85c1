"""The bounds of a turn that no mode or rule can loosen."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from adapters.common.links import links_on_the_way
from adapters.common.paths import is_within
from adapters.common.repository import Checkout, find_checkout
from adapters.policy.workspace_access import (
    PROTECTED_NAMES,
    Access,
    access,
    covering,
    in_kernel,
    protected_name,
    without,
)
from adapters.policy.workspace_home import credential_stores, dot_entries
from adapters.policy.workspace_profile import resolved_profile
from ports.errors import UsageError
from ports.modes import READING_MODES, Mode
from ports.sandbox import Profile, Workspace


def workspace_for(
    cwd: str,
    mode: Mode,
    profile: Profile,
    user_home: Path,
    private: Iterable[Path],
    partitioned: Iterable[Path] = (),
) -> Workspace:
    """Blocks. `private` are agentd's own files. Of what is `partitioned`, a turn sees only its workspace."""
    root, home = os.path.realpath(cwd), os.path.realpath(user_home)
    if not os.path.isdir(root) or not os.access(root, os.R_OK | os.X_OK):
        raise UsageError(f"cwd {cwd} is not a directory that agentd can reach; create it, or change --cwd")
    own = own_files(private)
    secrets = [*own, *credential_stores(home)]
    if secret := covering(root, secrets):
        raise UsageError(f"cwd {cwd} is inside {secret}, which agents may not see; choose another")
    others = [path for path in map(os.path.realpath, partitioned) if os.path.isdir(path)]
    if root in others:
        raise UsageError(
            f"cwd {cwd} holds other turns' directories, which agents may not see; choose another"
        )
    frozen = _why_frozen(root, home)
    if frozen and mode == "auto":
        raise UsageError(
            f"mode auto needs a writable workspace, but {frozen}; "
            "run in a project's directory, or change --cwd or --mode"
        )
    holds_home = is_within(home, root)
    extra = [os.path.realpath(path) for path in profile.writable if os.path.isabs(path) and "\0" not in path]

    def agents_write(path: str) -> bool:
        """In any mode, since an earlier turn may have had another."""
        in_root = is_within(path, root) and root != "/" and not (holds_home and is_within(path, home))
        return in_root or any(is_within(path, top) and not is_within(home, top) for top in extra)

    profile = resolved_profile(profile, home, own, agents_write)
    dotted, harmless = dot_entries(home)
    if not holds_home:  # a dotfiles repository is there to be worked on
        dotted = [path for path in dotted if not is_within(path, root)]
    checkout = find_checkout(root)
    spared = [
        *(os.path.realpath(path) for path in harmless if not any(map(agents_write, links_on_the_way(path)))),
        *_rest_of_checkout(checkout, dotted),
    ]
    reopened = without(spared, lambda path: covering(path, secrets) or not covering(path, dotted))
    opened = {*reopened, *profile.readable, *profile.writable}
    workspace = Workspace(
        root,
        writable=not frozen and mode not in READING_MODES,
        hidden=(*without((*secrets, *dotted), opened.__contains__), *others),
    )
    if not frozen:
        protected = [os.path.join(root, name) for name in PROTECTED_NAMES]
        workspace = replace(workspace, read_only=(*protected, home) if holds_home else tuple(protected))
    workspace = _with_profile(workspace, replace(profile, readable=profile.readable + reopened))
    return replace(workspace, read_only=workspace.read_only + _other_protected(workspace, checkout))


def own_files(private: Iterable[Path]) -> list[str]:
    return [os.path.realpath(path) for path in (*private, os.environ.get("CREDENTIALS_DIRECTORY")) if path]


def _why_frozen(root: str, home: str) -> str | None:
    if root in ("/", home):
        return f"{root} is never one"
    for name in PROTECTED_NAMES:
        if name in root.split("/"):
            return f"{root} is inside {name}"
        if os.path.islink(os.path.join(root, name)):
            return f"{name} in {root} is a symlink, which a command could replace"
    return None


def _rest_of_checkout(checkout: Checkout | None, dotted: Sequence[str]) -> Iterator[str]:
    """What git needs of a checkout inside a dot directory, unless it is that directory's own history."""
    if checkout and checkout.top not in dotted:
        yield checkout.top
        if (
            checkout.verified
            and checkout.git not in dotted
            and checkout.git.removesuffix("/.git") not in dotted
        ):
            yield checkout.git


def _with_profile(workspace: Workspace, profile: Profile) -> Workspace:
    """Leaves out the paths that add nothing: listing a writable place as readable would freeze it."""
    workspace = replace(workspace, profile=replace(profile, readable=(), writable=()))
    for path in sorted({*profile.readable, *profile.writable}):
        so_far, now = workspace.profile, access(workspace, path)
        if now is Access.WRITE:
            continue
        if path in profile.writable:
            workspace = replace(workspace, profile=replace(so_far, writable=(*so_far.writable, path)))
        elif now is Access.NONE or workspace.root == "/" or not is_within(path, workspace.root):
            workspace = replace(workspace, profile=replace(so_far, readable=(*so_far.readable, path)))
    return workspace


def _other_protected(workspace: Workspace, checkout: Checkout | None) -> tuple[str, ...]:
    """Those at the top of a writable path or above the root, and a git directory under another name."""
    folders = (*workspace.profile.writable, *map(str, Path(workspace.root).parents))
    found = [os.path.join(folder, name) for folder in folders for name in PROTECTED_NAMES]
    if checkout and not is_within(workspace.root, checkout.git):
        found.append(checkout.git)
    return without(
        found,
        lambda path: (
            access(workspace, path) < Access.WRITE or os.path.islink(path) or not os.path.exists(path)
        ),
    )


def why_unreadable(workspace: Workspace, path: str) -> str | None:
    # File tools run inside the daemon, where the kernel's files would show its own environment and memory.
    if in_kernel(path) or access(workspace, path) is Access.NONE:
        return f"{path} is private: no agent may see it"
    return None


def why_unwritable(workspace: Workspace, path: str) -> str | None:
    if not covering(path, (workspace.root, *workspace.profile.writable)):
        return f"{path} is outside the workspace, {workspace.root}"
    if not workspace.writable:
        return f"{workspace.root} is not a writable workspace"
    # By name too, for a nested checkout: a hook written there would later run as the user.
    if protected_name(path) or access(workspace, path) is Access.READ:
        return f"{path} is read-only to agents"
    return why_unreadable(workspace, path)
