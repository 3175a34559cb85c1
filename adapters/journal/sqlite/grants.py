"""Granted values, as private files beside the journal, since a deleted row would linger in it."""

import errno
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from ports.errors import StorageError
from ports.files import sync_folder


class GrantFiles:
    """Every method blocks."""

    def __init__(self, folder: Path, process: int) -> None:
        self._folder, self._process = folder, process

    def store(self, values: Mapping[str, str]) -> str:
        name = f"{self._process}-{secrets.token_hex(8)}"
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with open(
                os.open(self._folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as file:
                file.write(msgspec.json.encode(values))
                file.flush()
                os.fsync(file.fileno())
            sync_folder(self._folder)
        except OSError as error:
            with suppress(OSError):
                self.erase(name)
            cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror
            raise StorageError(f"cannot store granted variables in {self._folder}: {cause}") from error
        return name

    def load(self, name: str) -> dict[str, str]:
        try:
            return msgspec.json.decode((self._folder / name).read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError) as error:
            raise StorageError(f"the turn's granted variables cannot be read: {error}") from error

    def erase(self, *names: str) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def sweep(self, is_alive: Callable[[int], bool], in_use: Callable[[], set[str]]) -> None:
        """Erase what a crash left behind."""
        names = [path.name for path in self._folder.glob("[0-9]*-*")]
        # A living writer may be about to commit the turn that uses its file, so that is asked first.
        orphans = {name for name in names if not is_alive(int(name.partition("-")[0]))}
        if orphans:
            self.erase(*orphans - in_use())
