"""Which files of the working tree a command could record in the repository."""

import re
from typing import Literal, NamedTuple, TypeAlias

from adapters.policy.shell.git import subcommand, without_messages
from adapters.policy.shell.line import Run
from adapters.policy.shell.options import Options
from adapters.policy.shell.words import Words

Status: TypeAlias = Literal["tracked", "untracked", "ignored"]

TRACKED: tuple[Status, ...] = ("tracked",)
UNIGNORED: tuple[Status, ...] = ("tracked", "untracked")
EVERY: tuple[Status, ...] = ("tracked", "untracked", "ignored")

_OF_REFS = "branch tag fetch push remote config init ls-remote gc notes update-ref".split()
_OF_TRACKED = "am checkout cherry-pick merge mv pull rebase reset restore revert rm switch".split()
_ADD = Options("AfNnuv", "all force intent-to-add dry-run update verbose")
_COMMIT = Options(
    "anqsm:F:", "all amend no-edit no-verify quiet signoff allow-empty message= file= author= date= fixup="
)


class Sweep(NamedTuple):
    statuses: tuple[Status, ...]
    paths: Words = ()  # none: anywhere


def sweep_of(run: Run) -> Sweep:
    """Of a command that is not known to be read-only. A script may well run `git add -A`."""
    name, arguments = subcommand(run.words), without_messages(run.words)[2:]
    if name in ("add", "stage"):
        parsed = _ADD.parse(arguments)
        if parsed is None or any(word.shape and not word.glob for word in parsed.operands):
            return Sweep(EVERY)
        forced, updates = parsed.has("f", "force"), parsed.has("u", "update")
        statuses = EVERY if forced else TRACKED if updates else UNIGNORED
        return Sweep(statuses, tuple(parsed.operands) if run.plain else ())
    if name == "update-index":
        return Sweep(EVERY)
    if name == "stash":
        return Sweep(stashed_by(run))
    if not run.plain:
        return Sweep(UNIGNORED)
    if name == "commit":
        parsed = _COMMIT.parse(arguments)
        if parsed is None or parsed.has("a", "all"):
            return Sweep(TRACKED)
        return Sweep(TRACKED if parsed.operands else (), tuple(parsed.operands))
    only_branches = len(arguments) == 2 and arguments[0].literal in ("-b", "-c") and not arguments[1].many
    if name in _OF_REFS or (name in ("checkout", "switch") and only_branches):
        return Sweep(())
    return Sweep(TRACKED if name in _OF_TRACKED else UNIGNORED)


def stashed_by(run: Run) -> tuple[Status, ...]:
    words = without_messages(run.words)[2:] if subcommand(run.words) == "stash" else ()
    if any(re.match(r"-[a-z]*a|--a", word.text) for word in words):
        return EVERY
    return UNIGNORED if any(re.match(r"-[a-z]*u|--inc", word.text) for word in words) else TRACKED
