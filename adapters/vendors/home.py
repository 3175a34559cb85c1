"""A CLI's private folders, for one session. Everything here blocks."""

import base64
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from ports.messages import Image

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def session_folder(agentd_home: Path, session_id: str) -> Path:
    return agentd_home.resolve() / "vendors" / hashlib.sha256(session_id.encode()).hexdigest()[:24]


def remove(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):  # a CLI's cache may have folders that cannot be written to
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


class Folders(Struct, frozen=True):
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

    def furnish(self, files: Mapping[Path, str | bytes]) -> None:
        self.top.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.setup, self.empty):
            remove(folder)
        for folder in (self.home, self.setup, self.empty):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path, content in files.items():
            self.put(path, content)

    def put(self, path: Path, content: str | bytes | None) -> None:
        """Replaces whatever is there, at once. None removes it."""
        with self._parent_of(path) as parent:
            draft = f"{path.name}.agentd"
            with suppress(FileNotFoundError):
                os.unlink(path.name if content is None else draft, dir_fd=parent)
            if content is not None:
                descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
                with open(descriptor, "wb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                os.replace(draft, path.name, src_dir_fd=parent, dst_dir_fd=parent)

    def read(self, path: Path, most: int, start: int = 0) -> bytes:
        """Empty, unless it is a plain file."""

        def opener(name: str, flags: int) -> int:
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)

        with suppress(OSError), self._parent_of(path) as parent, open(path.name, "rb", opener=opener) as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.seek(start)
                return file.read(most)
        return b""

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
