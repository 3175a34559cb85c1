"""The private, bare repository through which memory is synced. Nothing is ever checked out."""

from pathlib import Path

import anyio

from adapters.common.git import MESSAGE_BYTES, run_git
from ports.errors import StorageError


class Repository:
    """Call it only under the lock of its folder, and under a deadline. Raises StorageError and OSError."""

    def __init__(self, folder: Path, remote: str, branch: str) -> None:
        self._folder, self._remote, self._branch = folder, remote, branch
        self._tip = f"refs/remotes/origin/{branch}"

    async def fetch(self) -> None:
        if not await anyio.to_thread.run_sync(self._tidy):
            await self._git("init", "--bare", "--quiet", "--template=")
        # A pattern, so that a branch that does not exist yet is no error.
        refspec = f"+refs/heads/{self._branch}*:{self._tip}*"
        await self._git("fetch", "--quiet", "--prune", "--no-tags", "--", self._remote, refspec, online=True)

    async def tip(self) -> str | None:
        listed = await self._git("for-each-ref", "--format=%(refname) %(objectname)", self._tip)
        return dict(line.split() for line in listed.decode(errors="replace").splitlines()).get(self._tip)

    async def content(self, commit: str, path: str, most_bytes: int) -> bytes | None:
        entry = (await self._git("ls-tree", "--long", commit, "--", path)).split()
        if not entry:
            return None
        if entry[0] not in (b"100644", b"100755") or int(entry[3]) > most_bytes:
            raise StorageError(f"the remote's {path} is not a file of at most {most_bytes} bytes")
        return await self._git("cat-file", "blob", entry[2].decode(), most_bytes=most_bytes)

    async def commit(self, parent: str | None, path: str, content: bytes) -> str:
        blob = await self._name("hash-object", "-w", "--stdin", stdin=content)
        await self._git("read-tree", parent or "--empty")
        await self._git("update-index", "--add", "--cacheinfo", "100644", blob, path)
        parents = ("-p", parent) if parent else ()
        return await self._name(
            "commit-tree", *parents, "-m", f"Update {path}", await self._name("write-tree")
        )

    async def push(self, commit: str) -> None:
        await self._git(
            "push", "--quiet", "--", self._remote, f"{commit}:refs/heads/{self._branch}", online=True
        )
        await self._git("update-ref", self._tip, commit)

    def _tidy(self) -> bool:
        """Remove the locks of a git that was killed, and say whether the repository is whole."""
        for stale in (*self._folder.glob("*.lock"), *self._folder.glob("refs/**/*.lock")):
            stale.unlink(missing_ok=True)
        return all((self._folder / name).exists() for name in ("HEAD", "config", "objects"))

    async def _name(self, *arguments: str, stdin: bytes = b"") -> str:
        return (await self._git(*arguments, stdin=stdin)).decode(errors="replace").strip()

    async def _git(
        self, *arguments: str, online: bool = False, stdin: bytes = b"", most_bytes: int = MESSAGE_BYTES
    ) -> bytes:
        return await run_git(self._folder, arguments, online=online, stdin=stdin, most_bytes=most_bytes)
