"""From a workspace as it is, and as it was, to the steps between them. No I/O."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from adapters.snapshots.entries import Entries, Entry, Manifest, above, shown
from ports.snapshots import Exempt


class Step(NamedTuple):
    path: bytes
    now: Entry | None
    then: Entry | None

    @property
    def is_directory(self) -> bool:
        entry = self.then or self.now
        return entry is not None and entry.kind == "directory"

    @property
    def shown(self) -> str:
        return shown(self.path, self.is_directory)


def compare(now: Entries, wanted: Manifest) -> tuple[list[Step], list[Exempt]]:
    """The steps, with a directory before what is in it, and what has to stay as it is."""
    then, left = wanted.entries, dict[bytes, str]()
    moved = _moved_unsaved(now, then)
    now = now | dict.fromkeys(moved, Entry("left"))
    paths = now.keys() | then.keys() if wanted.scope is None else set(_in_scope(now, wanted))
    steps = []
    for path in sorted(paths):
        step = Step(path, now.get(path), then.get(path))
        if _is_left(step.now) or _is_left(step.then):
            left[path] = moved.get(path) or _why_left(step)
        elif (step.now and step.now.state) != (step.then and step.then.state):
            barred = any(_is_left(now.get(top)) or _is_left(then.get(top)) for top in above(path))
            steps += [] if barred else [step]
    going = {step.path for step in steps if step.then is None}
    occupied = {top for path in now.keys() - going for top in above(path)}
    pinned = {step.path for step in steps if step.path in occupied and not _is_directory(step.then)}
    left |= dict.fromkeys(pinned, "this directory holds something that stays")
    exempt = [Exempt(shown(path), reason) for path, reason in sorted(left.items()) if reason]
    return [step for step in steps if step.path not in pinned], exempt


def digest_of(steps: Sequence[Step]) -> str:
    states = [(path, now and now.state, then and then.state) for path, now, then in steps]
    return hashlib.sha256(msgspec.msgpack.encode(states)).hexdigest()


def _moved_unsaved(now: Entries, then: Entries) -> dict[bytes, str]:
    """What was left out and has been renamed since. It looks new, but is the only copy."""
    gone = {
        entry.identity: path
        for path, entry in then.items()
        if _is_left(entry) and entry.identity and not (path in now and now[path].identity == entry.identity)
    }
    return {
        path: f"it was {shown(gone[entry.identity])}, which was not saved"
        for path, entry in now.items()
        if entry.identity in gone and not (path in then and then[path].identity == entry.identity)
    }


def _in_scope(now: Entries, wanted: Manifest) -> Iterator[bytes]:
    """With the directories that they need, if those have gone since."""
    for path in wanted.scope or ():
        yield path
        if path in wanted.entries:
            yield from (top for top in above(path) if not _is_directory(now.get(top)))


def _why_left(step: Step) -> str:
    """Empty if it is known to be unchanged, or is never part of a snapshot."""
    now, then = step.now, step.then
    if now and then and now.stamp and now.stamp == then.stamp:
        return ""
    if then and _is_left(then):
        return then.reason and f"{'it is gone, and was not' if now is None else 'not'} saved: {then.reason}"
    return f"cannot be saved now: {now.reason}" if now and now.reason else ""


def _is_left(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "left"


def _is_directory(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "directory"
