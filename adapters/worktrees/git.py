"""The git commands that make and conclude a worktree.

They run in the sandbox, since a repository can hold symlinks to anywhere. Those that touch files use
a git directory of our own, which shares only the objects: so they know of no filter, hook or monitor.
"""

import os

from adapters.common import git as plain_git
from adapters.common.programs import find_bash, find_program
from adapters.worktrees.records import Outcome, Record, Site
from ports.errors import StorageError
from ports.sandbox import Command, Profile, Sandbox, Workspace

_SECONDS = 600
_NO_COMMIT = 3

_PRELUDE = r"""
set -eu -o pipefail
options=("$@") admin=$COMMON/worktrees/$NAME
git_at() { "$PROGRAM" "${options[@]}" --git-dir="$1" "${@:2}"; }
own() {
    GIT_OBJECT_DIRECTORY=$COMMON/objects git_at "$OWN" --work-tree="$TREE" \
        -c core.excludesFile="$COMMON/info/exclude" -c core.fsync=objects "$@"
}
unregister() { [ -L "$COMMON/worktrees" ] || rm -rf -- "$admin"; }
rm -f -- "$OWN/index.lock"
"""
# The lock is against `git worktree prune` in a sandbox, to which the worktree seems to be gone.
_CHECK_OUT = rf"""
base=$(git_at "$SOURCE/.git" rev-parse --quiet --verify 'HEAD^{{commit}}') ||
    exit $(($? == 1 ? {_NO_COMMIT} : 1))
unregister
format=$(git_at "$COMMON" rev-parse --show-object-format)
GIT_DEFAULT_HASH=$format git_at "$OWN" init --quiet --bare --template=
git_at "$COMMON" worktree add --quiet --no-checkout --detach --lock -- "$TREE" "$base"
own read-tree --reset -u "$base"
cp --preserve=timestamps -- "$OWN/index" "$admin/index"
echo "$base"
"""
# HEAD has moved if the child has committed. What cannot be added is left over, as ignored files are.
_COMMIT = r"""
head=$(git_at "$admin" rev-parse --verify 'HEAD^{commit}' 2>/dev/null) || head=$BASE
chmod -R u+rwX . 2>/dev/null || true
own read-tree --reset "$head"
own add --all --ignore-errors -- . ':(exclude,glob)**/.agentd/**' ':(exclude,glob)**/.agentd' || [ $? = 1 ]
tree=$(own write-tree)
[ "$tree" = "$(own rev-parse "$head^{tree}")" ] || head=$(own commit-tree -p "$head" -m "$LABEL" "$tree")
[ "$head" != "$BASE" ] || exit 0
branch=agentd/$NAME
if git_at "$COMMON" show-ref --quiet --verify refs/heads/agentd; then branch=agentd-$NAME; fi
rm -f -- "$COMMON/refs/heads/$branch.lock"
git_at "$COMMON" -c core.fsync=reference update-ref --no-deref "refs/heads/$branch" "$head"
echo "$branch $head $(own diff-tree -r --shortstat "$BASE" "$head")"
"""
# This merge removes the files that were committed. It refuses if one has changed since.
_CLEAR = r"""
if [ -n "$BASE" ] && [ -f "$OWN/index" ]; then
    nothing=$(own hash-object -t tree --stdin </dev/null)
    own read-tree -m -u "$(own write-tree)" "$nothing" >/dev/null 2>&1 || true
fi
unregister
rmdir -- "$COMMON/worktrees" 2>/dev/null || true
"""


class NoCommit(StorageError):
    pass


class SandboxedGit:
    """Its methods raise StorageError and OSError."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def check_out(self, site: Site, record: Record) -> str:
        """Returns the commit."""
        return await self._run(_CHECK_OUT, site, record)

    async def commit(self, site: Site, record: Record) -> Outcome:
        return Outcome(*(await self._run(_COMMIT, site, record)).split(maxsplit=2))

    async def clear(self, site: Site, record: Record) -> None:
        await self._run(_CLEAR, site, record)

    async def _run(self, script: str, site: Site, record: Record) -> str:
        if not (program := find_program("git")):
            raise StorageError("git is not installed")
        if problem := (await self._sandbox.status()).problem:
            raise StorageError(problem)
        tree, own = str(site.tree), str(site.private_git)
        env = {
            **plain_git.environment(online=False),
            "PATH": f"{os.defpath}:{os.path.dirname(program)}",
            "GIT_ALLOW_PROTOCOL": "none",  # or a partial clone would fetch, with a program that it names
            "GIT_NO_LAZY_FETCH": "1",
            "PROGRAM": program,
            "NAME": site.name,
            "TREE": tree,
            "OWN": own,
            "SOURCE": record.source,
            "COMMON": record.git,
            "BASE": record.base,
            "LABEL": record.label,
        }
        profile = Profile(readable=(record.source,), writable=(own, record.git))
        workspace = Workspace(tree, hidden=record.hidden, profile=profile)
        argv = (find_bash(), "--norc", "-c", _PRELUDE + script, "git", *plain_git.OPTIONS)
        said, errors = bytearray(), bytearray()
        ended = await self._sandbox.run(
            Command(argv, workspace, env, _SECONDS, on_errors=lambda chunk: _keep(errors, chunk)),
            lambda chunk: _keep(said, chunk),
        )
        if ended.timed_out:
            raise StorageError(f"git took over {_SECONDS} seconds")
        if ended.code:
            raise (NoCommit if ended.code == _NO_COMMIT else StorageError)(plain_git.reason(errors))
        return said.decode(errors="replace").strip()


def _keep(kept: bytearray, chunk: bytes) -> None:
    kept.extend(chunk[: plain_git.MESSAGE_BYTES - len(kept)])
