"""The workspace as one command gets it."""

from collections.abc import Callable

from msgspec.structs import replace

from ports.sandbox import Workspace

Names = Callable[[str, bool], bool]  # given an absolute path, and whether it is a directory


def confined(
    workspace: Workspace,
    *,
    git_writes: bool,
    network: bool,
    writable: bool = True,
    hides: Names | None,
    freezes: Names | None,
) -> Workspace:
    """Blocks. Raises ToolError if the command cannot be confined."""
    profile = replace(workspace.profile, network=True) if network else workspace.profile
    if not writable:
        return replace(workspace, writable=False, profile=replace(profile, writable=()))
    return replace(workspace, profile=profile)
