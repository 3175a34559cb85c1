"""Git's subcommands that only read, with their harmless options."""

import re

from adapters.policy.known.files import DIGITS
from adapters.policy.known.uses import HERE, Use
from adapters.policy.shell.git import only_lists
from adapters.policy.shell.options import Arguments, Options
from adapters.policy.shell.words import Word, Words

_SUMMARIES = ("stat", "shortstat", "numstat", "name-only", "name-status", "summary", "quiet", "no-patch", "s")
_PATCHES = ("p", "u", "patch", "U", "unified", "word-diff", "check", "S", "G", "L")
_CHANGES = (
    "stat=? shortstat numstat name-only name-status summary quiet no-patch patch unified=? word-diff=? check "
    "color=? no-color no-ext-diff no-textconv no-renames find-renames=? diff-filter= ignore-all-space "
    "ignore-space-change relative "
)
_COMMITS = (
    "oneline graph decorate=? no-decorate all branches=? tags=? remotes=? reverse merges no-merges follow "
    "first-parent abbrev-commit abbrev=? left-right max-count= skip= since= until= after= before= author= "
    "grep= date= format=? pretty=? "
)
_LOG = Options(f"bpsuwziM::U::n:S:G:L:{DIGITS}", _CHANGES + _COMMITS)
_DIFF = Options("bpswzRM::U::", _CHANGES)
_SUBCOMMANDS = {
    "status": Options("bszu::", "short branch porcelain=? untracked-files=? ignored=?"),
    "log": _LOG,
    "show": _LOG,
    "diff": Options("bpsuwzRM::U::", _CHANGES + "cached staged exit-code merge-base"),
    "blame": Options("elswL:", "porcelain line-porcelain date="),
    "grep": Options("cEFhiIlLnPqvwA:B:C:e:", "cached count line-number ignore-case files-with-matches"),
    "shortlog": Options("ens", _COMMITS + "summary numbered email"),
    "rev-list": Options(f"n:{DIGITS}", _COMMITS + "count"),
    "ls-files": Options("cdimosz", "cached deleted modified others ignored stage exclude-standard"),
    "ls-tree": Options("dlrtz", "name-only long"),
    "rev-parse": Options(
        "q", "short=? abbrev-ref show-toplevel show-prefix git-dir verify is-inside-work-tree"
    ),
    "describe": Options("", "tags always long abbrev=?"),
    "merge-base": Options("", "is-ancestor"),
    "check-ignore": Options("qv"),
    "show-ref": Options("", "heads tags"),
}
_EXACT = re.compile(
    r"--version|version|remote( -v)?|(stash|worktree) list|reflog( -\d+)?|config (--get )?user\.\w+"
    r"|remote get-url( --push| --all)* \w[\w./-]*"
)


def git_uses(words: Words) -> list[Use] | None:
    name, arguments = words[1].literal if words[1:] else None, words[2:]
    literal = not any(word.shape or " " in word.text for word in words)
    if literal and _EXACT.fullmatch(" ".join(word.text for word in words[1:])):
        return [Use(HERE, "repository")]
    if name in ("branch", "tag"):
        lists = only_lists(arguments) and not any(word.shape for word in arguments)
        return [Use(HERE, "repository")] if lists else None
    if name == "stash" and arguments[:1] == (Word("show"),):
        parsed = _DIFF.parse(arguments[1:])
        if parsed is None or any(word.shape for word in parsed.operands):
            return None
        return [Use(HERE, "history")]  # a setting can make the patch the default
    parsed = _SUBCOMMANDS[name].parse(arguments) if name in _SUBCOMMANDS else None
    if parsed is None:
        return None
    if name == "grep" and not parsed.has("e") and (not parsed.operands or parsed.operands.pop(0).shape):
        return None
    shows = _shows_content(name or "", parsed)
    uses = [Use(HERE, "history" if shows else "repository")]
    for word in parsed.operands:
        # Given paths that it does not track, `git diff` compares them as diff would.
        uses.append(Use(word, "tree" if name == "diff" else "stored" if shows else "name"))
    for word in (*parsed.operands, *(parsed.values("L") if name != "blame" else ())):
        uses += stored_uses(word)
    return uses


def stored_uses(word: Word) -> list[Use]:
    """Of a word such as HEAD:src/a.py."""
    if word.literal and (path := word.text.rpartition(":")[2]) != word.text:
        return [Use(Word(path.lstrip("/") or "."), "stored")]
    return []


def _shows_content(name: str, parsed: Arguments) -> bool:
    if name == "diff":
        return parsed.has(*_PATCHES) or not parsed.has(*_SUMMARIES)
    return name in ("show", "blame", "grep") or (name == "log" and parsed.has(*_PATCHES))
