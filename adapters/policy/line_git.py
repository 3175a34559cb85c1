"""What a line's git commands need of the masks. All of it blocks."""

import glob
import os
import re
from itertools import pairwise

from msgspec import Struct

from adapters.policy.git_masks import Repository, Taking
from adapters.policy.known.catalogue import uses_of
from adapters.policy.known.git_sweeps import EVERY, TRACKED, UNIGNORED, Status, stashed_by, sweep_of
from adapters.policy.known.uses import CONTENTS
from adapters.policy.known.widest import is_quiet_git
from adapters.policy.reach import Reach, Unknown, resolve
from adapters.policy.shell.git import subcommand
from adapters.policy.shell.line import Line, Redirect, Run
from adapters.policy.shell.words import Word
from adapters.policy.standing import Standing
from ports.sandbox import Workspace

_NAME_THE_FILES = "Name the files, as in `git add FILE && git commit -m TEXT`"
_ADVICE: dict[Status, str] = {
    "tracked": f"Run git in a call with no other program, and do not name that file. {_NAME_THE_FILES}, "
    "if it has uncommitted changes",
    "untracked": f"{_NAME_THE_FILES}, in a call with no other program, or first list it in .gitignore",
    "ignored": "Leave that file out, and change .gitignore in a call of its own",
}


class Fitted(Struct, frozen=True):
    workspace: Workspace
    problem: str | None = None  # why the line must not have git writes


def fitted_to_git(workspace: Workspace, line: Line | None, standing: Standing) -> Fitted:
    """`workspace` is the command's, with its masks. `line` is None if it could be anything."""
    runs = [run for run in line.runs if run.role != "wrapper"] if line else []
    only_git = line is not None and _only_git_reads(line, runs, standing)
    lasting = set(standing.workspace.hidden) - standing.agents.keys
    masks = [path for path in workspace.hidden if path not in lasting]
    if not workspace.profile.git_writes and not (only_git and masks):
        return Fitted(workspace)
    repository = Repository(workspace.root)
    if only_git:
        workspace = repository.unmasking(workspace, masks)
    if not workspace.profile.git_writes:
        return Fitted(workspace)
    takings = _takings(line, runs, Reach(workspace.root, cdpath=False))
    if found := repository.recordable(workspace, takings):
        return Fitted(workspace, f"{_recording(standing, found[0])}. {_ADVICE[found[1]]}")
    if repository.has_hooks and (found := repository.recordable(workspace, [Taking(UNIGNORED)])):
        advice = "Ask the user to commit or ignore that file, or to run git"
        return Fitted(workspace, f"{_recording(standing, found[0], 'a git hook')}. {advice}")
    for statuses in {*map(stashed_by, runs)} - {TRACKED}:
        if path := repository.unremovable(workspace, statuses):
            problem = f"git stash would stop halfway, as no command may remove {standing.shown(path)}"
            return Fitted(workspace, f"{problem}. Use `git add FILE`, then a plain `git stash`")
    return Fitted(workspace)


def _recording(standing: Standing, path: str, who: str = "git") -> str:
    return f"{standing.shown(path)} is hidden from commands, so {who} could record it as empty or deleted"


def _only_git_reads(line: Line, runs: list[Run], standing: Standing) -> bool:
    """Whether only git could open a hidden file, and is not told to."""
    reads = any(isinstance(step, Redirect) and not step.writes for step in line.steps)
    if reads or line.oddities or line.blind_spots or not any(subcommand(run.words) for run in runs):
        return False
    reach = Reach(standing.workspace.root, cdpath=False)
    settled = all(uses_of(run) is not None for run in runs)  # so each name leads where it was seen to
    for run in runs:
        uses = uses_of(run)
        if not run.plain or (uses is None and not is_quiet_git(run.words)):
            return False
        opened = [use for use in uses or () if use.how in CONTENTS and not subcommand(run.words)]
        if not all(settled and use.how == "content" and use.word.literal and run.places for use in opened):
            return False
        if uses is None and _names_a_guarded_file(run, reach, standing):
            return False
    return True


def _names_a_guarded_file(run: Run, reach: Reach, standing: Standing) -> bool:
    """As in `git commit -F FILE`. A word that is known only later is taken for a name, or a message."""
    for before, word in pairwise(run.words[1:]):
        from_file = re.fullmatch(r"-[a-zA-Z]*[Fft]|--(fil|te|pathspec-fr|blob)[a-z-]*", before.text)
        attached = re.fullmatch(r"(?:--[\w-]+=|-[a-zA-Z]*?[Fft])(.+)", word.text)
        if word.shape and not from_file and not attached:
            continue
        try:
            paths = map(resolve, reach.paths(Word(attached[1], word.shape) if attached else word, run.places))
            if any(os.path.isfile(path) and standing.read_guards.on(path, False) for path in paths):
                return True
        except Unknown:
            if from_file or attached:
                return True
    return False


def _takings(line: Line | None, runs: list[Run], reach: Reach) -> list[Taking]:
    if line is None:
        return [Taking(UNIGNORED)]
    takings = [_taking(run, reach) for run in runs if uses_of(run) is None]
    if line.oddities or line.blind_spots:
        takings.append(Taking(UNIGNORED))
    words = [step.target for step in line.steps if isinstance(step, Redirect) and step.writes]
    words += [
        word
        for run in runs
        if subcommand(run.words) not in ("add", "commit", "diff")
        for word in run.words[1:]
    ]
    if any(word.text.endswith((".gitignore", "info/exclude")) for word in words):  # it may be changed first
        return [Taking(EVERY, one.patterns) if "untracked" in one.statuses else one for one in takings]
    return takings


def _taking(run: Run, reach: Reach) -> Taking:
    sweep = sweep_of(run)
    try:
        patterns = [
            _pattern(word, directory) for word in sweep.paths for directory in reach.directories(run.places)
        ]
    except Unknown:
        patterns = []
    return Taking(sweep.statuses, tuple(patterns) or ("*",))


def _pattern(word: Word, directory: str) -> str:
    """Git expands wildcards itself, and its `*` matches a `/` too."""
    if (word.shape and not word.glob) or re.search(r"^:|[\[\\]", word.text):
        raise Unknown
    if re.search(r"[*?]", word.text):
        return os.path.normpath(os.path.join(glob.escape(directory), word.text))
    return glob.escape(resolve(os.path.normpath(os.path.join(directory, word.text)))).removesuffix("/")
