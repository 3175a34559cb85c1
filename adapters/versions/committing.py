"""One commit, on top of the branch that is checked out. This blocks."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

from adapters.common.paths import shown
from adapters.versions.index import bring_along, note_base
from adapters.versions.plumbing import Entries, Git
from adapters.versions.transcript import Unmirrored
from adapters.versions.worktree import FILE, LINK, SUBMODULE, TooLarge, Worktree, blob_id
from ports.errors import StorageError, UsageError

SESSION = b"session.jsonl"
_NEVER = (b"session.lock",)
_MOST_FILES = 20_000
_ATTEMPTS = 3
_PACK_AFTER = ("00", "01", "02", "03")  # one commit in 64, with nothing to count across processes


def identity(name: str) -> bytes:
    plain = re.sub(r"[<>\x00-\x1f\x7f]", "_", name)
    return f"{plain} <{plain}@wackypub.local> {int(time.time())} +0000".encode()


@dataclass(slots=True)
class Committer:
    git: Git
    files: Worktree
    author: str
    warnings: list[str] = field(default_factory=list)

    def commit(
        self, message: str, *, only: Sequence[bytes] | None = None, unmirrored: Unmirrored | None = None
    ) -> str | None:
        """None if nothing has changed. With `only`, every other path stays as it was."""
        git = self.git
        with git.alone():
            for _ in range(_ATTEMPTS):  # a person's git may move the branch meanwhile
                branch = git.refs.branch_to_extend()
                old = git.tree(parent := git.refs.get(branch))
                with tempfile.TemporaryFile() as stream:
                    stream.write(self._header(message, parent))
                    if (new := self._changes(stream, old, only, unmirrored)) == old:
                        return None
                    stream.write(b"\nget-mark :1\n")
                    made = git.run("fast-import", "--quiet", "--force", stdin=stream).decode().strip()
                note_base(git, parent)
                if git.refs.swap(branch, parent, made):
                    self._tidy(made, parent, old, new)
                    return made
        raise StorageError(f"the branch of {shown(self.files.top)} keeps moving")

    def _header(self, message: str, parent: str | None) -> bytes:
        text, who = self.files.keyring.masked(message.encode()), identity(self.author)
        header = b"commit refs/heads/new\nmark :1\nauthor %s\ncommitter %s\n" % (who, who)
        return header + _data(text) + (f"from {parent}\n".encode() if parent else b"")

    def _changes(
        self, stream: IO[bytes], old: Entries, only: Sequence[bytes] | None, unmirrored: Unmirrored | None
    ) -> Entries:
        new = dict(old)
        paths = sorted(self._paths(old) if only is None else only)
        session = self._session(old, unmirrored, is_listed=SESSION in paths) if unmirrored else None
        for path in paths if session is None else sorted({*paths, SESSION}):
            if path == SESSION and session is not None:
                entry, data = (FILE, blob_id(session)), session
            elif found := self._entry(path, old.get(path)):
                entry, data = found
            else:
                # A directory's files come after it, so they are not deleted with it.
                if new.pop(path, None) and not _is_under_a_file(path, new):
                    stream.write(b"D %s\n" % _quoted(path))
                continue
            if entry != old.get(path):
                new[path] = entry
                stream.write(b"M %s inline %s\n%s" % (entry[0], _quoted(path), _data(data)))
        return new

    def _entry(
        self, path: bytes, committed: tuple[bytes, bytes] | None
    ) -> tuple[tuple[bytes, bytes], bytes] | None:
        if path in _NEVER or self.files.keyring.bars(self.files.top, path):
            return None
        if committed and committed[0] == SUBMODULE:
            return committed, b""
        try:
            return self.files.entry(path, committed)
        except (TooLarge, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is over agent_git.max_file_mb"
            self.warnings.append(f"{shown(os.fsdecode(path))} was left out: {why}")
            return (committed, b"") if committed else None

    def _paths(self, old: Entries) -> set[bytes]:
        """What is tracked, and what is not ignored. A nested repository is listed with a slash."""
        listed = self._in_worktree("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")
        paths = {*old, *(path for path in listed if path and not path.endswith(b"/"))}
        if len(paths) > _MOST_FILES:
            raise UsageError(f"{shown(self.files.top)} has over {_MOST_FILES:,} files; ignore some of them")
        return paths

    def _in_worktree(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self.git.run(f"--work-tree={self.files.top}", *arguments, stdin=stdin)

    def _session(self, old: Entries, unmirrored: Unmirrored, *, is_listed: bool) -> bytes | None:
        """The history as of the event, whether the file is behind it or ahead. None leaves it to the file."""
        try:
            status, data = self.files.raw(SESSION) or (None, b"")
        except (TooLarge, OSError):
            return None
        mode, committed = old.get(SESSION, (FILE, b""))
        if mode in (LINK, SUBMODULE) or os.path.islink(f"{self.files.top}/session.jsonl"):
            return None
        if not is_listed and (status or self._is_ignored(SESSION)):
            return None
        if (mirrored := _start_of(data, unmirrored.digest)) is not None:
            data, lines = mirrored, unmirrored.since_mirror
        else:
            lines = unmirrored.since_commit
            data = self.git.run("cat-file", "blob", committed.decode()) if committed else b""
        data += b"\n" if lines and data and not data.endswith(b"\n") else b""
        return self.files.keyring.masked(data + lines) if data or lines or status else None

    def _is_ignored(self, path: bytes) -> bool:
        try:
            self._in_worktree("check-ignore", "--no-index", "-q", os.fsdecode(path))
        except StorageError:  # which is how it says no
            return False
        return True

    def _tidy(self, made: str, parent: str | None, old: Entries, new: Entries) -> None:
        """The commit stands, whatever happens here."""
        try:
            if not bring_along(self.git, parent, old, new):
                self.warnings.append("the index is behind: if no git is running, remove .git/index.lock")
            if made.startswith(_PACK_AFTER):  # each commit has a whole session.jsonl until it is packed
                self.git.run("repack", "-d", "-n", "-q", "--no-write-bitmap-index")
        except (StorageError, OSError) as error:
            self.warnings.append(str(error))


def _start_of(data: bytes, digest: str | None) -> bytes | None:
    """The lines that had that digest, if the file has only grown since. An absent file's is empty."""
    if not digest:
        return None if digest is None else b""
    running, size = hashlib.sha256(), 0
    for line in (b"", *data.splitlines(keepends=True)):
        running.update(line)
        size += len(line)
        if running.hexdigest() == digest:
            return data[:size]
    return None


def _is_under_a_file(path: bytes, entries: Entries) -> bool:
    return any(folder in entries for folder in _folders_of(path))


def _folders_of(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: bytes) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\x00-\x1f\x7f-\xff]', lambda byte: b"\\%03o" % byte[0][0], path)
