"""The repositories port. Trust is a digest of a `.agentd`, in a file that agents cannot reach."""

import hashlib
import os
import stat
from pathlib import Path
from typing import Literal

from anyio import to_thread

from adapters.common.folders import down_to
from adapters.common.text_files import read_regular
from adapters.common.trust_records import TrustRecords, explained
from ports.errors import UsageError
from ports.repositories import RepositoryConfig

_CONFIG = "config.toml"
_LARGEST_CONFIG = 64 << 10
_MOST_FILES, _MOST_BYTES = 1000, 10_000_000


class LocalRepositories:
    def __init__(self, store: Path) -> None:
        self._records = TrustRecords(store)

    async def configs(self, cwd: str) -> list[RepositoryConfig]:
        return await to_thread.run_sync(self._configs, cwd)

    async def config(self, directory: str) -> RepositoryConfig:
        config = await to_thread.run_sync(lambda: self._config(Path(os.path.realpath(directory))))
        if config is None:
            raise UsageError(f"{directory} has no .agentd/{_CONFIG}, so there is nothing to trust")
        return config

    async def trust(self, config: RepositoryConfig) -> None:
        await to_thread.run_sync(self._trust, config)

    async def revoke(self, directory: str) -> bool:
        return await to_thread.run_sync(self._records.revoke, directory)

    def _configs(self, cwd: str) -> list[RepositoryConfig]:
        folders = down_to(Path(os.path.realpath(cwd)))
        return [config for folder in folders if (config := self._config(folder))]

    def _config(self, directory: Path) -> RepositoryConfig | None:
        path = directory / ".agentd" / _CONFIG
        if not _exists(path):
            return None
        # A link could lead to a secret, or to a file that the agent can change.
        content = None if os.path.realpath(path) != str(path) else read_regular(path, _LARGEST_CONFIG + 1)
        if content is None:
            raise UsageError(f"{path} must be a regular file that agentd can read, and not a symlink")
        if len(content) > _LARGEST_CONFIG:
            raise UsageError(f"{path} is over {_LARGEST_CONFIG >> 10} KiB; shorten it")
        return RepositoryConfig(str(directory), str(path), content, self._trust_in(directory, content))

    def _trust_in(self, directory: Path, content: bytes) -> Literal["trusted", "changed", "untrusted"]:
        record = self._records.read(str(directory))
        if record is None:
            return "untrusted"
        try:
            return "trusted" if record == _attestation(directory, content) else "changed"
        except (OSError, UsageError):
            return "changed"

    def _trust(self, config: RepositoryConfig) -> None:
        directory = Path(config.directory)
        with explained(f"cannot trust {directory}"):
            self._records.write(config.directory, _attestation(directory, config.content))


def _exists(config: Path) -> bool:
    """Raises UsageError if that cannot be told, since its deny rules would otherwise lapse unnoticed."""
    try:
        config.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        if not os.path.lexists(config.parent):
            return False
        raise UsageError(
            f"cannot look into {config.parent}: {error.strerror}; make it readable for agentd, or remove it"
        ) from None
    return True


def _attestation(directory: Path, config: bytes) -> bytes:
    """Covers every file, since hooks run scripts from there. The config counts as it was read."""
    top = directory / ".agentd"
    digest, pending, files, room = hashlib.sha256(), [top], 0, _MOST_BYTES
    while pending:
        path = pending.pop()
        mode = path.lstat().st_mode
        content: bytes | None = b""
        if stat.S_ISDIR(mode):
            pending += sorted(path.iterdir())
        elif path == top / _CONFIG:
            content = config
        else:
            content = read_regular(path, room + 1) if stat.S_ISREG(mode) else None
        if content is None:
            raise UsageError(f"{path} is a symlink, or cannot be read; a trusted .agentd holds only files")
        files, room = files + 1, room - len(content)
        if files > _MOST_FILES or room < 0:
            raise UsageError(f"{top} has over {_MOST_FILES:,} files or {_MOST_BYTES:,} bytes; move some out")
        digest.update(b"%b\0%d\0%b" % (os.fsencode(path), len(content), content))
    return b"%b %b\n" % (digest.hexdigest().encode(), os.fsencode(directory))
