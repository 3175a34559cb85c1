"""The most that a known program could show, when its arguments are not ones that are known."""

import os
import re

from adapters.policy.known.files import SEARCHERS, SHOWERS
from adapters.policy.known.git import stored_uses
from adapters.policy.known.uses import HERE, Use
from adapters.policy.shell.git import subcommand, without_messages
from adapters.policy.shell.words import Word, Words

_RECURSES = re.compile(r"-[^-]*[rRd]|--[rd]")
# Git's subcommands that show no file, unless given one of these short options or a long one like them.
_QUIET = {
    **dict.fromkeys(
        "am branch check-ignore cherry-pick clean config count-objects describe fetch for-each-ref gc init "
        "ls-files ls-remote ls-tree merge merge-base mv pull push rebase remote rev-parse revert rm show-ref "
        "switch symbolic-ref tag update-ref version".split(),
        "",
    ),
    **dict.fromkeys(("checkout", "reset", "restore", "stash"), "p"),
    **dict.fromkeys(("add", "stage"), "pie"),
    "commit": "pv",
}
_LONG = {"": "--(show-c|bl)", "p": "--patc", "pie": "--(patc|inter|e)", "pv": "--(patc|inter|v)"}


def widest_uses(words: Words) -> list[Use]:
    program = os.path.basename(words[0].text)
    if program == "git":
        return _of_git(words)
    if program not in SHOWERS:
        return []
    operands = [operand for word in words[1:] for operand in _operands(word)]
    recursive = program in ("rg", "diff") or (
        program in SEARCHERS and any(word.shape or _RECURSES.match(word.text) for word in words[1:])
    )
    here = [HERE] if recursive and program != "diff" else []
    return [Use(word, "links" if recursive else "content") for word in (*operands, *here)]


def is_quiet_git(words: Words) -> bool:
    name, arguments = subcommand(words), without_messages(words)[2:]
    if name not in _QUIET or (name == "stash" and {"show", "list"} & {word.text for word in arguments}):
        return False
    letters = _QUIET[name]
    loud = re.compile(_LONG[letters] + (f"|-[^-m]*[{letters}]" if letters else ""))
    return not any(
        loud.match(word.text) or (letters and not word.glob and (word.shape or "").startswith("*"))
        for word in arguments
    )


def _of_git(words: Words) -> list[Use]:
    if len(words) < 2 or is_quiet_git(words):
        return []
    uses = [Use(HERE, "history")]
    for word in without_messages(words)[2:]:
        uses += stored_uses(word)
    if subcommand(words) in ("diff", "grep"):  # with --no-index, they read what git does not track
        uses += [Use(operand, "tree") for word in (*words[2:], HERE) for operand in _operands(word)]
    return uses


def _operands(word: Word) -> list[Word]:
    """The word, or what could be a path in an option."""
    if word.shape or not word.text.startswith("-"):
        return [word]
    value = word.text.partition("=")[2] if word.text.startswith("--") else word.text[2:]
    return [Word(value)] if value else []
