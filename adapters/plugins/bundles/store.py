"""The bundles under AGENTD_HOME, and the trust in them. This blocks, and raises UsageError."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from adapters.common.text_files import read_regular
from adapters.common.trust_records import TrustRecords, explained
from adapters.plugins.bundles.files import digest_of
from adapters.plugins.bundles.manifest import NAME
from ports.errors import UsageError, suggestion
from ports.values import Value

RECORD = "bundle.json"
WAITING = "update.json"  # the record of an update to a trusted bundle, until that is trusted too


class Origin(Value, frozen=True):
    source: str  # a directory or a git URL
    ref: str | None = None
    path: str | None = None  # of the bundle, inside the source


class Record(Value, frozen=True):
    origin: Origin
    commit: str | None
    copy: (
        str  # the folder in use. An update makes another, so a daemon never runs files that it did not check
    )
    has_guards: bool  # as it was copied
    skills: tuple[str, ...]
    left_out: tuple[str, ...]


class Installed(Struct, frozen=True):
    name: str
    folder: Path
    record: Record

    @property
    def root(self) -> Path:
        return self.folder / self.record.copy / "files"

    def digest(self) -> str:
        with explained(f"cannot read the bundle {self.name!r}"):
            return digest_of(self.root)


class Store:
    def __init__(self, home: Path) -> None:
        self.folder = Path(os.path.realpath(home / "plugins"))
        self._trust = TrustRecords(home / "trusted", "plugin-")

    def names(self) -> list[str]:
        with explained(f"cannot read {self.folder}"):
            return sorted(filter(NAME.fullmatch, os.listdir(self.folder))) if self.folder.is_dir() else []

    def require(self, name: str) -> None:
        if name not in (names := self.names()):
            raise UsageError(f"no bundle is named {name!r}; {suggestion(name, names)}")

    def get(self, name: str) -> Installed:
        """The copy that is in force."""
        return self._read(name, RECORD)

    def waiting(self, name: str) -> Installed | None:
        return self._read(name, WAITING) if (self.folder / name / WAITING).exists() else None

    def _read(self, name: str, file: str) -> Installed:
        path = self.folder / name / file
        try:
            record = msgspec.json.decode(read_regular(path, 8 << 20) or b"", type=Record)
        except ValueError:
            raise UsageError(f"{path} is damaged; remove the bundle {name!r}, and add it again") from None
        return Installed(name, path.parent, record)

    def trusted_digest(self, name: str) -> str | None:
        record = self._trust.read(str(self.folder / name))
        return None if record is None else record.decode(errors="replace")

    def trust(self, name: str, digest: str) -> None:
        with explained(f"cannot trust the bundle {name!r}"):
            self._trust.write(str(self.folder / name), digest.encode())

    def revoke(self, name: str) -> bool:
        return self._trust.revoke(str(self.folder / name))


@dataclass(frozen=True, slots=True)
class StillTrusted:
    """Equal across reloads, so that they do not restart a bundle's servers."""

    store: Store = field(compare=False)
    name: str
    digest: str

    def __call__(self) -> bool:
        return self.store.trusted_digest(self.name) == self.digest


class SkillFolders(Struct, frozen=True):
    """Looks each time, so a daemon has a new bundle's skills at its next turn."""

    store: Store
    disabled: Collection[str]

    def __iter__(self) -> Iterator[str]:
        for name in self.store.names():
            if name not in self.disabled:
                try:
                    yield str(self.store.get(name).root.with_name("skills"))
                except UsageError:  # which was reported at the start
                    continue
