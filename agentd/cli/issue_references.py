"""Which `#123` in a prompt stands for an issue."""

import re

_CODE_AND_LINKS = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ \t>]*+(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`{1,3}+)[^\n]{1,1000}?(?P=ticks)"
    r"|://\S*|\]\(#",
    re.MULTILINE | re.DOTALL,
)
# After a space, an opening mark, a word of a script that has no spaces, or as in #1/#2.
_NUMBER = re.compile(
    r"(?:(?<![^\s(\[,;*\"'\u2013-\U0010ffff])|(?<=\d/))#([1-9][0-9]{0,7})(?![0-9A-Za-z_]|\.\d|-\w)"
)
_NAMES_AN_ISSUE = re.compile(
    r"(?i)\b(?:issues?|prs?|pull requests?|bugs?|tickets?|fix(?:e[sd])?|close[sd]?|resolve[sd]?):? *$"
)
_COUNTS = re.compile(
    r"(?i)\b(?:step|item|point|line|row|column|option|rule|test|case|example|attempt|frame|build|run|job"
    r"|priority)s? +$"
)
_COLOURS = re.compile(
    r"(?i)\b(?:hex|colou?rs?|background|foreground|fill|stroke|solid|dashed|dotted|\d+px)"
    r"[\"']?(?: *[:=] *| +(?:to +|is +)?)[\"']?$"
)
_RANKS = re.compile(r"(?i)\b(?:the|our|my|your) +$")


def references(prompt: str) -> list[int]:
    """In order of appearance, each once."""
    prose = _CODE_AND_LINKS.sub(" _", prompt)
    numbers = (
        int(found[1])
        for found in _NUMBER.finditer(prose)
        if _is_an_issue(found[1], prose[max(0, found.start() - 30) : found.start()])
    )
    return list(dict.fromkeys(numbers))


def _is_an_issue(digits: str, before: str) -> bool:
    if _NAMES_AN_ISSUE.search(before):
        return True
    is_colour = len(digits) in (6, 8) or (len(digits) in (3, 4) and _COLOURS.search(before))
    return not (is_colour or _COUNTS.search(before) or (digits == "1" and _RANKS.search(before)))
