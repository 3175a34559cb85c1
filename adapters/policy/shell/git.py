"""The options that come before git's subcommand, and which subcommands write what."""

import os
import re
from itertools import pairwise

from adapters.policy.shell.line import Line
from adapters.policy.shell.options import Options
from adapters.policy.shell.words import Word, Words
from adapters.policy.shell.wrappers import ANYWHERE, Inner

_HARMLESS = ("-P", "--no-pager", "--no-optional-locks", "--literal-pathspecs", "--no-replace-objects")
_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix")
_SETTING = re.compile(
    r"(user\.(name|email)|color\.\w+|advice\.\w+|core\.quotepath|init\.defaultbranch)=.*"
    r"|core\.pager=(cat)?|core\.editor=true|commit\.gpgsign=false",
    re.IGNORECASE,
)
_RUNS = re.compile(r"submodule .*foreach|bisect run|filter-branch|(rebase|difftool) (.* )?(-\w*x|--ex)")
_WRITERS = (
    "add am bisect checkout cherry-pick commit commit-tree fetch filter-branch gc init merge mv pack-refs "
    "prune pull push read-tree rebase repack replace reset restore revert rm sparse-checkout stage switch "
    "update-index update-ref write-tree"
).split()
# These write unless their arguments match.
_LOOKING = {
    "stash": r"(list|show)( .*)?",
    "remote": r"(-v|--verbose)?|(-v )?(show|get-url)( .*)?",
    "worktree": r"list( .*)?",
    "submodule": r"|(status|summary|foreach)( .*)?",
    "notes": r"|(list|show)( .*)?",
    "reflog": r"(?!expire|delete).*",
    "config": r"(.* )?(-l|--list|--get\S*|get|list)( .*)?|(--\w+ )?[^-\s]\S*",
    "apply": r"(?!.*(--index|--cached|--3way|-3)).*",
    "hash-object": r"(?!(.* )?-w).*",
    "symbolic-ref": r"((-q|--short) )*\S+",
}
_FETCHERS = ("fetch", "pull", "push", "clone", "ls-remote")
_BEFORE_A_VALUE = re.compile(r"-[bcjosX]|--(branch|depth|deepen|filter|jobs|origin|reference|strategy)")
_LOCAL = re.compile(r"\.\.?$|\.{0,2}/|file://")
LISTING = Options(
    "alrvn::",
    "list all remotes verbose show-current merged no-merged contains no-contains points-at sort= format= "
    "color=? no-color",
)


def git_inner(words: Words, line: Line) -> list[Inner]:
    """The command without its leading options, if it has any."""
    program = os.path.basename(words[0].literal or "")
    if program.startswith("git-"):
        return [Inner((Word("git"), Word(program[4:]), *words[1:]), suspect=True)]
    if program != "git":
        return []
    at, plain, directories = 1, True, list[Word]()
    while at < len(words) and (option := words[at]).text.startswith("-"):
        value = words[at + 1] if option.text in _VALUED and at + 1 < len(words) else None
        if option.many or (value and value.many):
            line.blind("git's options")
        if option.text == "-C" and value:
            directories.append(value)
        elif option.text.startswith(("-c", "--config-env")):
            if not (value and option.text == "-c" and _SETTING.fullmatch(value.text)):
                line.blind("git -c")
        elif option.literal not in _HARMLESS:
            plain = False
            directories += ANYWHERE
        at += 2 if value else 1
    if at >= len(words):
        return []
    if at > 1:
        return [Inner((words[0], *words[at:]), at - 1, plain=plain, directories=tuple(directories))]
    if _RUNS.match(" ".join(word.text for word in words[1:])):
        line.blind(f"what git {words[1].text} would run")
    return []


def writing_subcommand(words: Words) -> str | None:
    """The subcommand, if this is git and it writes in .git."""
    if os.path.basename(words[0].text) != "git" or len(words) < 2:
        return None
    name, arguments = words[1].text, words[2:]
    if name in ("branch", "tag"):
        writes = not only_lists(arguments)
    elif name in _LOOKING:
        writes = not re.fullmatch(_LOOKING[name], " ".join(word.text for word in arguments), re.DOTALL)
    else:
        writes = name in _WRITERS
    return name if writes else None


def subcommand(words: Words) -> str | None:
    return words[1].literal if words[0].literal == "git" and words[1:] else None


def without_messages(words: Words) -> Words:
    """With a plain word for each message, which may look like an option or be known only later."""
    if subcommand(words) not in ("commit", "stash", "merge", "tag"):
        return words
    plain = list(words)
    for at in range(3, len(plain)):
        if re.fullmatch(r"-[anqsu]*m|--message", plain[at - 1].text) and not plain[at].many:
            plain[at] = Word("message")
    return tuple(plain)


def reaches_a_remote(words: Words) -> bool:
    """Whether this is git, with a remote that is not plainly a local path."""
    if os.path.basename(words[0].text) != "git" or len(words) < 2 or words[1].text not in _FETCHERS:
        return False
    for before, word in pairwise(words[1:]):
        if not word.text.startswith("-") and not _BEFORE_A_VALUE.fullmatch(before.text):
            return not _LOCAL.match(word.text)
    return True


def only_lists(arguments: Words) -> bool:
    """Of `git branch` or `git tag`."""
    parsed = LISTING.parse(arguments)
    filters = ("l", "list", "merged", "no-merged", "contains", "no-contains", "points-at")
    return parsed is not None and (not parsed.operands or parsed.has(*filters))
