"""What is kept about each worktree, beside it. This blocks."""

import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ports.errors import StorageError
from ports.files import write_durably
from ports.values import Value

_OWN = ".own"


class Outcome(Value, frozen=True):
    branch: str = ""  # empty if nothing had changed
    commit: str = ""
    summary: str = ""  # as "2 files changed, 1 insertion(+)"


class Record(Value, frozen=True):
    """It only moves on: `base` is set, then `outcome`, then `left`."""

    source: str  # the top of the checkout that it was made from
    git: str  # the directory with the objects and the branches
    hidden: tuple[str, ...]  # from git, as from the parent's commands
    label: str
    at: float  # when it was made, or concluded
    base: str = ""  # the commit that it began at
    outcome: Outcome | None = None  # once the work is in the repository
    left: tuple[str, ...] | None = None  # once it is cleared away: the first names of what git did not take

    @property
    def has_work(self) -> bool:
        return bool((self.outcome and self.outcome.branch) or self.left)


@dataclass(frozen=True, slots=True)
class Site:
    root: Path
    name: str

    @property
    def tree(self) -> Path:
        return self.root / self.name

    @property
    def own(self) -> Path:
        """No agent sees it."""
        return self.root / (self.name + _OWN)

    @property
    def private_git(self) -> Path:
        return self.own / "git"

    def read(self) -> Record | None:
        """Raises StorageError."""
        path = self.own / "record.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Record)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise StorageError(
                f"cannot read {path} ({error}); save what you need from {self.tree}, and delete both folders"
            ) from None

    def write(self, record: Record) -> Record:
        write_durably(self.own / "record.json", msgspec.json.encode(record))
        return record

    def begin(self, record: Record) -> None:
        """Afresh, whatever an earlier attempt has left."""
        self.erase()
        self.private_git.mkdir(parents=True)
        self.write(record)
        self.tree.mkdir()

    def erase(self) -> None:
        remove(self.tree)
        remove(self.own)


def sites_in(root: Path) -> list[Site]:
    return [Site(root, own.name.removesuffix(_OWN)) for own in sorted(root.glob(f"*{_OWN}"))]


def remove(path: Path) -> None:
    """Whatever it is, and however closed its directories are. No symlink is followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for folder, inner, _ in os.walk(path):
        for name in (os.path.join(folder, name) for name in (".", *inner)):
            with suppress(OSError, NotImplementedError):  # a symlink
                os.chmod(name, stat.S_IRWXU, follow_symlinks=False)
    shutil.rmtree(path)
