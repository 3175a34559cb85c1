"""Which files a line's words lead to. All of it blocks."""

import errno
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from adapters.common.links import MOST_LINKS
from adapters.common.paths import is_within
from adapters.policy.checkout import top_of, tracked
from adapters.policy.shell.line import Places
from adapters.policy.shell.words import Listing, Word

_MAX_ENTRIES = 200_000  # looked at for one line
_UNSPLIT = re.compile(r"[\w./+@,=][\w./+@,=-]*", re.ASCII)


class Unknown(Exception):
    """It cannot be told before the line runs."""


def resolve(path: str) -> str:
    """As realpath, but it stops at /proc and /dev, where a link means something else to each process."""
    done, pending, links = "/", path.split("/")[::-1], 0
    while pending:
        step = os.path.normpath(os.path.join(done, pending.pop()))
        if is_within(step, "/proc") or (step.startswith("/dev/") and not is_within(step, "/dev/shm")):
            return "/".join((step, *pending[::-1]))
        try:
            target = os.readlink(step)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOENT, errno.ENOTDIR):
                raise Unknown from None
            done = step
            continue
        except ValueError:
            raise Unknown from None
        if (links := links + 1) > MOST_LINKS:
            raise Unknown
        done = "/" if target.startswith("/") else done
        pending += target.split("/")[::-1]
    return done


class Reach:
    """Its methods raise Unknown."""

    def __init__(self, root: str, *, cdpath: bool) -> None:
        self._root, self._cdpath, self._budget = root, cdpath, _MAX_ENTRIES

    def directories(self, places: Places) -> list[str]:
        if places is None:
            raise Unknown
        return sorted({self._directory(place) for place in places})

    def paths(self, word: Word, places: Places) -> list[str]:
        """Absolute, but not resolved."""
        if word.shape and not (word.glob or word.listing):
            raise Unknown
        paths = []
        for directory in ["/"] if word.text.startswith("/") else self.directories(places):
            self._spend()
            if word.listing:
                names = list(self._listed(word.listing, directory))
            else:
                names = [word.text, *(self._matches(word.shape, directory) if word.shape else ())]
            if word.shape and any(name.startswith("-") for name in names):
                raise Unknown  # it would be taken for an option
            paths += [os.path.join(directory, name) for name in names]
        return paths

    def below(self, top: str) -> Iterator[os.DirEntry[str]]:
        """Does not follow symlinks."""
        pending = [top]
        while pending:
            for entry in self._entries(pending.pop()):
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)

    def _directory(self, place: tuple[str, ...]) -> str:
        logical = physical = self._root
        for target in place:
            self._spend()
            if self._cdpath and not re.match(r"/|\.\.?(/|$)", target):
                raise Unknown
            logical = os.path.normpath(os.path.join(logical, target))
            physical = resolve(os.path.join(physical, target))
            if resolve(logical) != physical:
                raise Unknown  # after a symlink, `cd ..` can go either way
        return physical

    def _matches(self, shape: str, directory: str) -> list[str]:
        found = [""]
        for index, segment in enumerate(shape.split("/")):
            stems = [f"{stem}/" if index else stem for stem in found]
            if not re.search(r"[*\[]", segment):
                found = [stem + segment for stem in stems]
            elif segment.startswith(".") and fnmatchcase("..", segment):
                raise Unknown
            else:
                found = [
                    stem + entry.name
                    for stem in stems
                    for entry in self._entries(os.path.join(directory, stem))
                    if fnmatchcase(entry.name, segment) and (segment[0] == "." or entry.name[0] != ".")
                ]
        return found

    def _listed(self, listing: Listing, directory: str) -> Iterator[str]:
        for name in self._found(listing, directory) if listing.tops else self._tracked(directory):
            if not _UNSPLIT.fullmatch(name):
                raise Unknown  # xargs would split or unquote it
            yield name

    def _found(self, listing: Listing, directory: str) -> Iterator[str]:
        for top in listing.tops:
            start = os.path.join(directory, top)
            if listing.links or not os.path.isdir(start):
                yield top
            for entry in self.below(start):
                wanted = listing.links or entry.is_file(follow_symlinks=False)
                if wanted and fnmatchcase(entry.name, listing.name):
                    yield top + entry.path[len(start) :]

    def _tracked(self, directory: str) -> list[str]:
        top = top_of(directory)
        if (paths := tracked(top) if top else []) is None:
            raise Unknown
        self._spend(len(paths))
        return [path[len(directory) :].lstrip("/") for path in paths if is_within(path, directory)]

    def _entries(self, directory: str) -> Iterator[os.DirEntry[str]]:
        self._spend()
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    self._spend()
                    yield entry
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return
        except (OSError, ValueError):
            raise Unknown from None

    def _spend(self, entries: int = 1) -> None:
        self._budget -= entries
        if self._budget < 0:
            raise Unknown
