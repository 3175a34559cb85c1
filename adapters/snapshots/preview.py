"""A rewind's steps, as a person is shown them. This blocks."""

import difflib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from adapters.snapshots import beneath
from adapters.snapshots.comparison import Step
from adapters.snapshots.entries import Entry, shown
from adapters.snapshots.vault import Vault
from ports.snapshots import Change

_LARGEST_FILE = 256 << 10
_MOST_LINES = 5000  # difflib's time can grow with their square
_MOST_CHARACTERS = 1 << 20  # of all diffs
_CPU_SECONDS = 5


def changes(
    root: str, steps: Sequence[Step], vault: Vault, may_read: Callable[[str], bool]
) -> Iterator[Change]:
    room, deadline = _MOST_CHARACTERS, time.thread_time() + _CPU_SECONDS
    for step in steps:
        diff, why_none = "", ""
        now, then = (entry if entry and entry.kind == "file" else None for entry in (step.now, step.then))
        if (now and now.content) != (then and then.content):
            if not may_read(os.path.join(root, os.fsdecode(step.path))):
                why_none = "the policy hides its content"
            elif room <= 0 or time.thread_time() > deadline:
                why_none = "too many changes to show this one"
            else:
                diff, why_none = _diff(root, step, now, then, vault)
        room -= len(diff)
        yield Change(step.shown, _action(step), "; ".join(filter(None, (_note(step), why_none))), diff)


def _action(step: Step) -> Literal["create", "restore", "delete"]:
    return "create" if step.now is None else "delete" if step.then is None else "restore"


def _note(step: Step) -> str:
    _, now, then = step
    if now and then and now.kind == then.kind != "link":
        return f"mode {now.mode:o} to {then.mode:o}" if now.mode != then.mode else ""
    if now and then:
        return f"{_kind(now)} becomes {_kind(then)}"
    return next((_kind(entry) for entry in (now, then) if entry and entry.kind == "link"), "")


def _kind(entry: Entry) -> str:
    return f"a link to {shown(entry.content)}" if entry.kind == "link" else f"a {entry.kind}"


def _diff(root: str, step: Step, now: Entry | None, then: Entry | None, vault: Vault) -> tuple[str, str]:
    """Or else why there is none."""
    sizes = " to ".join(f"{entry.size:,}" for entry in (now, then) if entry) + " bytes"
    if any(entry and entry.size > _LARGEST_FILE for entry in (now, then)):
        return "", f"too large to show, {sizes}"
    try:
        old = beneath.read(root, step.path, _LARGEST_FILE)[0].decode() if now else ""
        new = vault.content(then.content).decode() if then else ""
    except OSError as error:
        return "", f"it could not be read ({error.strerror})"
    except UnicodeDecodeError:
        return "", f"not text, {sizes}"
    if "\0" in old + new:
        return "", f"not text, {sizes}"
    if max(old.count("\n"), new.count("\n")) > _MOST_LINES:
        return "", f"too large to show, {sizes}"
    names = f"a/{shown(step.path)}" if now else os.devnull, f"b/{shown(step.path)}" if then else os.devnull
    lines = difflib.unified_diff(_lines(old), _lines(new), *names)
    return "".join(
        one if one.endswith("\n") else f"{one}\n\\ No newline at end of file\n" for one in lines
    ), ""


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])
