"""What is known about common programs."""

import os
import re

from adapters.policy.shell import Words

# Each program's harmless options. Any other option may write, run something, or read unnamed files.
_READERS = {
    "cat": r"-[AbenstTv]+",
    "head": r"-[cn]?\d*|-q",
    "tail": r"-[cn]?\+?\d*|-q",
    "wc": r"-[clmwL]+",
    "ls": r"-[1aAdFhlrSt]+",
    "stat": r"",
    "grep": r"-[cEFhHilLnoqsvwx]+|-[ABCm]\d*",
}
_NO_FILES = ("echo", "pwd", "true", "false", "whoami", "uname")
# Output that names files and commits, but shows no file's contents.
_GIT = {
    "status": r"-[sb]+|--(short|branch|porcelain)",
    "log": r"-n?\d*|--(oneline|stat|graph|decorate|all|name-only|name-status|max-count=\d+)",
    "ls-files": r"",
    "rev-parse": r"--(short|abbrev-ref|show-toplevel)",
}
# These run their arguments, so a rule about the inner command would not see it.
_WRAPPERS = (
    "env xargs sudo doas su nohup nice ionice time timeout setsid stdbuf watch flock chroot command builtin "
    "exec eval source . trap coproc busybox sh bash dash zsh ksh"
).split()


def files_read(words: Words) -> Words | None:
    """The paths that a known read-only command may read, or None if it is not known to be read-only."""
    program, arguments = words[0], words[1:]
    if program in _NO_FILES:
        return ()
    if program == "git" and arguments and arguments[0] in _GIT:
        options, arguments = _GIT[arguments[0]], arguments[1:]
    elif program in _READERS:
        options = _READERS[program]
    else:
        return None
    if not all(re.fullmatch(options, word) for word in arguments if word.startswith("-")):
        return None
    return arguments  # an option's value or a pattern is checked as a path too, which errs on the safe side


def runs_another(words: Words) -> bool:
    program = os.path.basename(words[0])
    if program == "find":
        return any(word.startswith(("-exec", "-ok")) for word in words)
    return program in _WRAPPERS
