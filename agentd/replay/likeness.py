"""What may differ between a recording and its replay, and carrying the one over to the other."""

import difflib
import re
import shlex
from collections.abc import Sequence
from itertools import islice

from agentd.service.rewording import reworded
from ports.messages import ToolCall
from ports.values import JsonObject

# Drawn anew in each run, and then used in later calls.
_NAMES = r"""(?<=<SCRATCHPAD_DATA\ id=")[0-9a-z]{4}(?=")
    | \b(?:job|call|turn|session|approval)_[0-9a-f]{10,20}\b
    | (?<=/)tmp\.[A-Za-z0-9]{10}\b | (?<=/tmp/)tmp[a-z0-9_]{8}\b  # by mktemp, and by Python
"""
_MINTED = re.compile(_NAMES, re.VERBOSE)
_MINTED_OR_LISTED = re.compile(rf'{_NAMES} | (?<="id":")[0-9a-z]{{4}}(?=")', re.VERBOSE)
_LISTING_ENTRIES = ("create_scratchpad", "list_scratchpads", "search_scratchpad")
# An entry's id could be any word or number, so it is renamed only where it must be an id.
_USES = r"""tmp\.\w{10} | \w{5,} | (?P<lead><SCRATCHPAD_DATA\b[^<>]{0,200}?\bid\s*=\s*\\?["'])\w{4}\b"""
_USED = re.compile(_USES, re.VERBOSE)
_USED_OR_QUOTED = re.compile(rf"""{_USES} | (?<=["'`])\w{{4}}(?=["'`]) | \A\w{{4}}\Z""", re.VERBOSE)
# A whole number after a colon or an equals sign is a setting, as in `timeout: 30s`.
_DURATION = re.compile(
    r"""(?<![\w.]) (?: (?:\d+m)?\d+\.\d+ | (?<![:=])(?<![:=][ "'])(?<![:=][ ]["'])(?:\d+m)?\d+ )
        [ ]?(?:ms|s|secs?|seconds?)\b""",
    re.VERBOSE,
)
_UNTIMED = ("read_file", "list_files", "grep", "edit_file", "write_file")
_CUT = re.compile(r"^(<SCRATCHPAD_DATA .*)\n(?:\[.*\n)?\[\d+ bytes not shown.*\n", re.M)
_SIZE = re.compile(r'(?<= size=")\d+(?=" lines=)')
_DIFF_LINES, _DIFFED_LINES = 100, 5000


class Likeness:
    def __init__(self, then: str, now: str, ignored: Sequence[re.Pattern[str]] = ()) -> None:
        """`then` and `now` are the workspace's paths."""
        self.now, self._ignored = now, ignored
        self._then, self._either = _paths(then), _paths(then, now)
        self._needs_quotes = now != then and shlex.quote(re.sub(r"[^\0-\x7f]", "x", now)).startswith("'")
        self._aliases: dict[str, str] = {}

    def moved(self, text: str, tool: str = "") -> str:
        return self._renamed(self._then.sub(lambda found: self.now, text), tool)

    def arguments(self, recorded: ToolCall) -> JsonObject:
        moved: JsonObject = reworded(recorded.arguments, lambda text: self.moved(text, recorded.name))
        return moved

    def garbles(self, command: str) -> bool:
        """Whether the path that was put into this command may have made it another command."""
        return self._needs_quotes and self.now in command

    def difference(self, tool: str, recorded: str, replayed: str) -> str | None:
        """As a diff. If there is none, later calls get the ids that `replayed` has."""
        minted = _MINTED_OR_LISTED if tool in _LISTING_ENTRIES else _MINTED
        texts = [self._renamed(recorded, tool), replayed]
        masked = [self._masked(text, tool) for text in texts]
        if masked != texts:  # what varies in an entry moves its size
            masked = [_SIZE.sub("<size>", text) for text in masked]
        old, new = (minted.sub("<id>", text) for text in masked)
        if old == new or _agree_where_shown(old, new):
            self._aliases.update(zip(minted.findall(recorded), minted.findall(replayed), strict=False))
            return None
        return diff(old, new)

    def _renamed(self, text: str, tool: str) -> str:
        def alias(found: re.Match[str]) -> str:
            lead = found["lead"] or ""
            name = found[0].removeprefix(lead)
            return lead + self._aliases.get(name, name)

        return (
            (_USED_OR_QUOTED if "scratchpad" in tool else _USED).sub(alias, text) if self._aliases else text
        )

    def _masked(self, text: str, tool: str) -> str:
        for pattern in self._ignored:
            text = pattern.sub("", text)
        text = self._either.sub("<cwd>", text)
        return text if tool in _UNTIMED else _DURATION.sub("<duration>", text)


def diff(recorded: str, replayed: str) -> str:
    old, new = recorded.split("\n"), replayed.split("\n")
    # difflib can take quadratic time, so a long text is compared from its first difference, in part.
    same = next((n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), None)
    skipped = max(0, (min(len(old), len(new)) if same is None else same) - _DIFFED_LINES // 2)
    part = slice(skipped, skipped + _DIFFED_LINES)
    lines = difflib.unified_diff(old[part], new[part], "recorded", "replayed", lineterm="")
    shown = list(islice(lines, _DIFF_LINES))
    return "\n".join([*shown, *["[and more]" for _ in islice(lines, 1)]])


def _paths(*paths: str) -> re.Pattern[str]:
    choices = [re.escape(path) for path in sorted(paths, key=len, reverse=True) if path.strip("/")]
    return re.compile(rf"(?<![\w.-])(?:{'|'.join(choices) or '(?!)'})(?![\w-]|\.\w)")


def _agree_where_shown(old: str, new: str) -> bool:
    """Long output is cut to a head and a tail, at places that move with the window and with paths."""
    one, other = _CUT.search(old), _CUT.search(new)
    if not (one and other) or one[1] != other[1]:
        return False
    heads = sorted((old[: one.start()].removesuffix("\n"), new[: other.start()].removesuffix("\n")), key=len)
    tails = sorted((old[one.end() :], new[other.end() :]), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
