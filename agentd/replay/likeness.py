"""What may differ between a recording and its replay, and carrying the one over to the other."""

import difflib
import re
from collections.abc import Sequence
from itertools import islice

from agentd.service.rewording import reworded
from ports.values import JsonObject

# Drawn anew in each run, and then used in later calls.
_MINTED = re.compile(
    r"""(?<=\bid=")[0-9a-z]{4}(?=") | (?<="id":")[0-9a-z]{4}(?=")  # a scratchpad's entry
      | \b(?:job|call|turn|session|approval)_[0-9a-f]{10,20}\b
      | (?<=/)tmp\.[A-Za-z0-9]{10}\b | (?<=/tmp/)tmp[a-z0-9_]{8}\b  # by mktemp, and by Python
    """,
    re.VERBOSE,
)
_DURATION = re.compile(r"(?<![\w.])(?:\d+m)?\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?)\b")
_WORD = re.compile(r"tmp\.\w+|\w+")
_CUT = re.compile(r'^<SCRATCHPAD_DATA .*? lines="(\d+)".*\n(?:\[.*\n)?\[\d+ bytes not shown.*\n', re.M)
_SIZE = re.compile(r'(?<= size=")\d+(?=" lines=)')  # it depends on the length of the paths within
_DIFF_LINES, _DIFFED_LINES = 100, 5000


class Likeness:
    def __init__(self, then: str, now: str, ignored: Sequence[re.Pattern[str]] = ()) -> None:
        """`then` and `now` are the workspace's paths."""
        self.now, self._ignored = now, ignored
        self._then, self._either = _paths(then), _paths(then, now)
        self._aliases: dict[str, str] = {}

    def moved(self, text: str) -> str:
        text = self._then.sub(lambda found: self.now, text)
        return self._renamed(text)

    def arguments(self, recorded: JsonObject) -> JsonObject:
        moved: JsonObject = reworded(recorded, self.moved)
        return moved

    def difference(self, recorded: str, replayed: str) -> str | None:
        """As a diff. If there is none, later calls get the ids that `replayed` has."""
        old, new = self._masked(self._renamed(recorded)), self._masked(replayed)
        if old == new or _agree_where_shown(old, new):
            self._aliases.update(zip(_MINTED.findall(recorded), _MINTED.findall(replayed), strict=False))
            return None
        return diff(old, new)

    def _renamed(self, text: str) -> str:
        return _WORD.sub(lambda word: self._aliases.get(word[0], word[0]), text) if self._aliases else text

    def _masked(self, text: str) -> str:
        for pattern in self._ignored:
            text = pattern.sub("", text)
        text = _MINTED.sub("<id>", self._either.sub("<cwd>", text))
        return _SIZE.sub("<size>", _DURATION.sub("<duration>", text))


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
    cuts = [_CUT.search(old), _CUT.search(new)]
    if not any(cuts) or len({cut[1] for cut in cuts if cut}) > 1:
        return False
    heads, tails = [], []
    for text, cut in zip((old, new), cuts, strict=True):
        heads.append(text[: cut.start()].removesuffix("\n") if cut else text)
        tails.append(text[cut.end() :] if cut else text)
    heads.sort(key=len)
    tails.sort(key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
