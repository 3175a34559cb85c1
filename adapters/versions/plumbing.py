"""Git, run on a repository's objects from a git directory of our own. This blocks.

So the repository's config is never read, and no hook, filter, monitor or program that it names can run.
"""

import fcntl
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from adapters.common.git import MESSAGE_BYTES, OPTIONS, environment, reason
from adapters.common.paths import shown
from adapters.common.programs import find_program
from adapters.common.text_files import read_regular
from adapters.versions.layout import Layout
from adapters.versions.refs import Refs
from ports.errors import StorageError, UsageError

SECONDS = 30.0
_MOST_BYTES = 256 << 20
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tfsync = objects\n"

Entries: TypeAlias = dict[bytes, tuple[bytes, bytes]]  # by path: the mode and the object's id


class Git:
    def __init__(self, layout: Layout, scratch: Path) -> None:
        self.layout, self.scratch, self.refs = layout, scratch, Refs(layout)
        self.env = {"GIT_OBJECT_DIRECTORY": str(layout.common / "objects")}

    def run(self, *arguments: str, stdin: bytes | IO[bytes] = b"", most_bytes: int = _MOST_BYTES) -> bytes:
        with self.stream(*arguments, stdin=stdin) as output:
            if len(data := output.read(most_bytes + 1)) > most_bytes:
                raise StorageError(f"git {arguments[0]}: its output is over {most_bytes:,} bytes")
        return data

    @contextmanager
    def stream(
        self, *arguments: str, stdin: bytes | IO[bytes] = b"", seconds: float = SECONDS
    ) -> Iterator[IO[bytes]]:
        """Read it to its end, or raise."""
        if not (git := find_program("git")):
            raise UsageError("git is not installed; install it to version agent folders")
        env = {**environment(online=False), **self.env, "GIT_DIR": str(self.scratch)}
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            source = given if isinstance(stdin, bytes) else stdin
            source.write(stdin if isinstance(stdin, bytes) else b"")
            source.seek(0)
            with subprocess.Popen(
                (git, *OPTIONS, *arguments),
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self.layout.top,
                env=env,
                start_new_session=True,  # Ctrl-C is for the turn, whose last commit is still to be made
            ) as child:
                assert child.stdout is not None
                watchdog = threading.Timer(seconds, child.kill)
                watchdog.daemon = True
                watchdog.start()
                try:
                    yield child.stdout
                    child.wait()
                finally:
                    watchdog.cancel()
                    child.kill()
            if child.returncode:
                errors.seek(0)
                why = "it took too long" if child.returncode < 0 else reason(errors.read(MESSAGE_BYTES))
                raise StorageError(f"git failed in {shown(str(self.layout.top))}: {why}")

    def tree(self, commit: str | None) -> Entries:
        listed = self.run("ls-tree", "-rz", "--full-tree", commit) if commit else b""
        rows = (row.split(b"\t", 1) for row in listed.split(b"\0") if row)
        return {path: (facts.split()[0], facts.split()[2]) for facts, path in rows}

    def adopt(self, refs: Mapping[str, str]) -> None:
        """Make these the refs that git sees."""
        lines = sorted((os.fsencode(name), target.encode()) for name, target in refs.items())
        (self.scratch / "packed-refs").write_bytes(b"".join(b"%s %s\n" % (t, name) for name, t in lines))

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Among agentd's processes. The kernel takes the lock from one that dies."""
        # Not .git itself: if that began as the sandbox's stand-in, a running command has a lock on it.
        descriptor = os.open(self.layout.common / "objects", os.O_RDONLY | os.O_DIRECTORY)
        try:
            give_up = time.monotonic() + SECONDS
            while not _try_lock(descriptor):
                if time.monotonic() > give_up:
                    raise StorageError(f"another process keeps {shown(str(self.layout.own))} locked")
                time.sleep(0.01)
            yield
        finally:
            os.close(descriptor)


@contextmanager
def open_git(layout: Layout) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="agentd-git-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        for name in ("refs", "info"):
            (scratch / name).mkdir()
        (scratch / "HEAD").write_text("ref: refs/heads/agentd/none\n")
        (scratch / "config").write_text(_CONFIG)
        for name in ("shallow", "info/exclude"):  # these two are only data
            if content := read_regular(layout.common / name, 1 << 20):
                (scratch / name).write_bytes(content)
        yield Git(layout, scratch)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
