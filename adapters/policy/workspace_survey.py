"""Finding what to hide and freeze in a tree, at the cost of one stat for each unchanged directory."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from anyio import from_thread

from adapters.policy.workspace_access import PROTECTED_NAMES
from ports.tools import ToolError

# Given an absolute path, and whether it is a directory. Its answers are remembered, so they must not change.
Names: TypeAlias = Callable[[str, bool], bool]

# A change in the same tick of a file system's clock leaves the timestamps as they were. FAT's tick is 2 s.
SETTLED_NS = 3 * 10**9
MOST_DIRECTORIES = 250_000  # in one tree, and in all that are remembered
_MOST_TREES = 128
_CANCEL_CHECK_EVERY = 512


class Match(NamedTuple):
    path: str
    hide: bool  # or else freeze
    is_link: bool = False


class _Listing(NamedTuple):
    stamp: tuple[int, ...] | None  # None while the directory could change without showing it
    matches: tuple[Match, ...]
    directories: tuple[str, ...]


_Key: TypeAlias = tuple[str, Names | None, Names | None]
_remembered: dict[_Key, dict[str, _Listing]] = {}  # the least recently used tree comes first
_remembering = threading.Lock()


def survey(
    root: str, hides: Names | None, freezes: Names | None, *, skipped: Collection[str], lifted: str | None
) -> Iterator[Match]:
    """The topmost matches. `lifted` is a .git that is not frozen for its name alone."""
    key = (root, hides, freezes)
    before, now = _remembered.get(key, {}), dict[str, _Listing]()
    pending = [(root, False)]
    while pending:
        directory, frozen = pending.pop()
        if len(now) % _CANCEL_CHECK_EVERY == 0:
            _check_cancelled()
        if len(now) >= MOST_DIRECTORIES:
            raise ToolError(
                f"The command was not run: {root} has over {MOST_DIRECTORIES:,} directories, too many "
                "to search for protected files. The turn needs a narrower working directory."
            )
        listing = now[directory] = _listing(directory, before.get(directory), hides, freezes)
        frozen_here = set()
        for match in listing.matches:
            if match.path in skipped or (frozen and not match.hide and not match.is_link):
                continue
            if match.path != lifted or match.hide or (freezes and freezes(match.path, True)):
                frozen_here.add(match.path)
                yield match
        for path in listing.directories:
            below_frozen = frozen or path in frozen_here
            if path not in skipped and (hides or not below_frozen) and (hides or freezes or path != lifted):
                pending.append((path, below_frozen))
    _remember(key, now)


def _listing(directory: str, known: _Listing | None, hides: Names | None, freezes: Names | None) -> _Listing:
    try:
        started = time.time_ns()
        found = os.stat(directory + "/.")  # fails unless the directory can be entered
        # Unlike the modification time, the change time cannot be set back.
        stamp = (found.st_dev, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)
        if known and known.stamp == stamp:
            return known
        settled = max(found.st_mtime_ns, found.st_ctime_ns) < started - SETTLED_NS
        return _Listing(stamp if settled else None, *_read(directory, hides, freezes))
    except (FileNotFoundError, NotADirectoryError):
        return _Listing(None, (), ())
    except PermissionError:
        return _Listing(None, (Match(directory, hides is not None),) if _may_open(directory) else (), ())
    except OSError as error:
        raise ToolError(
            f"The command was not run: {directory[:200]!r} cannot be searched for protected files "
            f"({error.strerror}). The user must repair or remove it."
        ) from None


def _read(
    directory: str, hides: Names | None, freezes: Names | None
) -> tuple[tuple[Match, ...], tuple[str, ...]]:
    matches, directories = [], []
    with os.scandir(directory) as entries:
        for count, entry in enumerate(entries, 1):
            if count % _CANCEL_CHECK_EVERY == 0:
                _check_cancelled()
            path, is_directory, is_link = entry.path, entry.is_dir(follow_symlinks=False), entry.is_symlink()
            # A link's target can become a directory without any change here.
            if hides and (hides(path, is_directory) or (is_link and hides(path, True))):
                matches.append(Match(path, True, is_link))
                continue
            if entry.name.lower() in PROTECTED_NAMES or (
                freezes and (freezes(path, is_directory) or (is_link and freezes(path, True)))
            ):
                matches.append(Match(path, False, is_link))
            if is_directory:
                directories.append(path)
    return tuple(matches), tuple(directories)


def _may_open(directory: str) -> bool:
    """Whether a command could reach into a directory that we cannot list: by name, or after a chmod."""
    try:
        return os.lstat(directory).st_uid == os.geteuid() or os.access(directory, os.X_OK)
    except OSError:
        return False


def _remember(key: _Key, listings: dict[str, _Listing]) -> None:
    with _remembering:
        _remembered.pop(key, None)
        _remembered[key] = listings
        while len(_remembered) > _MOST_TREES or sum(map(len, _remembered.values())) > MOST_DIRECTORIES:
            del _remembered[next(iter(_remembered))]


def _check_cancelled() -> None:
    with suppress(RuntimeError):  # not one of anyio's worker threads
        from_thread.check_cancelled()
