"""What a parent is told of its child's worktree."""

import os

from adapters.worktrees.records import Record, Site

KEPT_DAYS = 7


def concluded(site: Site, record: Record) -> str:
    outcome, base = record.outcome, record.base[:12]
    began = f"Its worktree began at commit {base}, without any changes that were uncommitted."
    if outcome and outcome.branch:
        lines = [
            f"{began} Its work is on the branch {outcome.branch} ({outcome.summary or 'no net change'}), "
            "and not yet in your files.",
            f"To see it: git diff {base} {outcome.branch}",
            f"To take it: git merge {outcome.branch}, or pipe that diff, with --binary, to git apply",
        ]
    else:
        lines = [f"{began} It changed nothing that git would commit, so there is no branch."]
    if record.left:
        lines.append(
            f"What git ignores or could not add, such as {', '.join(record.left)}, is kept for the user "
            f"for {KEPT_DAYS} days in {site.tree}, which you cannot read."
        )
    return "\n".join(lines)


def elsewhere(tree: str, host: str) -> str:
    return (
        f"Its worktree is {tree} on host {host}. If it changed anything, a worker there puts that on the "
        f"branch agentd/{os.path.basename(tree)}, which may not have happened yet."
    )


def unconcluded(site: Site, reason: object) -> str:
    return (
        f"Its work could not be committed ({reason}). It is still in {site.tree}, which only the user can "
        f"read. agentd will try again later, and put it on the branch agentd/{site.name}."
    )
