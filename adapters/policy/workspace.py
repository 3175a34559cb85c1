"""The bounds of a turn that no mode or rule can loosen."""

import os
from collections.abc import Iterable
from pathlib import Path

from adapters.common.paths import is_within
from ports.errors import UsageError
from ports.modes import Mode
from ports.sandbox import Profile, Workspace

_PROTECTED_NAMES = (".git", ".agentd")
# File tools run inside the daemon, where these would show its own environment and memory.
_KERNEL_FILES = ("/proc", "/sys", "/dev")
_CREDENTIALS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass .password-store "
    ".cargo/credentials.toml .config/gcloud .config/gh .config/git/credentials .config/anthropic "
    ".local/share/keyrings .claude/.credentials.json .claude.json .codex/auth.json .gemini"
).split()


def workspace_for(
    cwd: str, mode: Mode, profile: Profile, user_home: Path, private: Iterable[Path]
) -> Workspace:
    """Blocks. `private` are agentd's own files."""
    root, home = os.path.realpath(cwd), os.path.realpath(user_home)
    if not os.path.isdir(root) or not os.access(root, os.R_OK | os.X_OK):
        raise UsageError(f"cwd {cwd} is not a directory that agentd can reach; create it, or change --cwd")
    secrets = [*private, *(Path(home, name) for name in _CREDENTIALS), Path("/etc/shadow")]
    hidden = tuple(dict.fromkeys(os.path.realpath(path) for path in secrets))
    if covering := next((path for path in hidden if is_within(root, path)), None):
        raise UsageError(f"cwd {cwd} is inside {covering}, which agents may not see; choose another")
    frozen = _why_frozen(root, home)
    if frozen and mode == "auto":
        raise UsageError(f"mode auto needs a writable workspace, but {frozen}; change --cwd or --mode")
    read_only = [] if frozen else [os.path.join(root, name) for name in _PROTECTED_NAMES]
    if is_within(home, root) and not frozen:
        read_only.append(home)
    return Workspace(root, not frozen and mode not in ("readonly", "plan"), tuple(read_only), hidden, profile)


def _why_frozen(root: str, home: str) -> str | None:
    if root in ("/", home):
        return f"{root} is never one"
    for name in _PROTECTED_NAMES:
        if name in root.split("/"):
            return f"{root} is inside {name}"
        if os.path.islink(os.path.join(root, name)):
            return f"{name} in {root} is a symlink, which a command could replace"
    return None


def why_unreadable(workspace: Workspace, path: str) -> str | None:
    in_kernel = any(is_within(path, top) for top in _KERNEL_FILES) and not is_within(path, "/dev/shm")
    if in_kernel or any(is_within(path, hidden) for hidden in workspace.hidden):
        return f"{path} is private: no agent may see it"
    return None


def why_unwritable(workspace: Workspace, path: str) -> str | None:
    if not is_within(path, workspace.root):
        return f"{path} is outside the workspace, {workspace.root}"
    if not workspace.writable:
        return f"{workspace.root} is not a writable workspace"
    # By name too, for a nested checkout: a hook written there would later run as the user.
    named = any(part.lower() in _PROTECTED_NAMES for part in path.split("/"))
    if named or any(is_within(path, top) for top in workspace.read_only):
        return f"{path} is read-only to agents"
    return why_unreadable(workspace, path)
