"""A CLI's private folders, for one session. Everything here blocks."""

import base64
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ports.messages import Image

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MOST_LOGIN_BYTES = 1 << 20


def session_folder(agentd_home: Path, session_id: str) -> Path:
    return agentd_home.resolve() / "vendors" / hashlib.sha256(session_id.encode()).hexdigest()[:24]


def remove(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):  # a CLI's cache may have folders that cannot be written to
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True, slots=True)
class Folders:
    top: Path

    @property
    def home(self) -> Path:
        """The CLI's own state, and the only place that it can always write to."""
        return self.top / "home"

    @property
    def setup(self) -> Path:
        """What agentd gives it to read."""
        return self.top / "setup"

    @property
    def empty(self) -> Path:
        """Where it starts when it has no business in the workspace."""
        return self.top / "empty"

    def image_files(self, images: Sequence[Image]) -> dict[Path, bytes]:
        return {
            self.setup / f"image-{number}.{image.media_type.rpartition('/')[2]}": base64.b64decode(image.data)
            for number, image in enumerate(images, 1)
        }

    def furnish(self, files: Mapping[Path, str | bytes], links: Mapping[Path, str | None]) -> None:
        """A link with no target is removed."""
        self.top.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.setup, self.empty):
            remove(folder)
        for folder in (self.home, self.setup, self.empty):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path, content in files.items():
            with self._vacated(path) as parent:
                descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
                with open(descriptor, "wb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
        for path, target in links.items():
            with self._vacated(path) as parent:
                if target:
                    os.symlink(target, path.name, dir_fd=parent)

    def return_logins(self, logins: Mapping[str, str]) -> None:
        """A CLI that refreshes its token by renaming replaces our link, and the old token may now be void."""
        for name, real in logins.items():
            with suppress(OSError), self._parent_of(self.home / name) as parent:
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(os.path.basename(name), flags, dir_fd=parent), "rb") as file:
                    found, content = os.fstat(file.fileno()), file.read(_MOST_LOGIN_BYTES)
                if content and len(content) == found.st_size and found.st_mtime >= os.stat(real).st_mtime:
                    Path(real).write_bytes(content)  # in place, since other runs have it mounted

    @contextmanager
    def _vacated(self, path: Path) -> Iterator[int]:
        with self._parent_of(path) as parent:
            with suppress(FileNotFoundError):
                os.unlink(path.name, dir_fd=parent)
            yield parent

    @contextmanager
    def _parent_of(self, path: Path) -> Iterator[int]:
        """The path's folder, reached through no link: the CLI may have left one to a file of the user's."""
        descriptor = os.open(self.top, _FOLDER)
        try:
            for name in path.parent.relative_to(self.top).parts:
                with suppress(FileNotFoundError):
                    if not stat.S_ISDIR(os.lstat(name, dir_fd=descriptor).st_mode):
                        os.unlink(name, dir_fd=descriptor)
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=descriptor)
                outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)
