"""What is known about a command."""

import os

from adapters.policy.known.builtins import builtin_uses
from adapters.policy.known.files import file_uses
from adapters.policy.known.git import git_uses
from adapters.policy.known.uses import Use
from adapters.policy.shell.line import Run

# After these, a name may lead somewhere else than it does now.
_MOVERS = "ln link mv cp rsync install rename rm rmdir unlink tar unzip cpio 7z patch stow".split()
_GIT_MOVERS = (
    "am apply checkout cherry-pick clean clone merge mv pull rebase reset restore revert rm stash submodule "
    "switch worktree"
).split()
_EDITORS = "sed perl rm mv cp ln touch truncate chmod install patch tee".split()


def uses_of(run: Run) -> list[Use] | None:
    """None unless the command is known. `./ls` is not `ls`."""
    program = run.words[0].literal
    if program is None:
        return None
    if program == "git":
        return git_uses(run.words)
    uses = builtin_uses(program, run.words)
    return file_uses(program, run.words) if uses is None else uses


def moves_files(run: Run) -> bool:
    program, *arguments = (os.path.basename(word.text) for word in run.words[:2])
    return program in _MOVERS or (program == "git" and any(name in _GIT_MOVERS for name in arguments))


def edits_its_arguments(run: Run) -> bool:
    return os.path.basename(run.words[0].text) in _EDITORS
