"""One line of a snapshot, and whether today's surface still keeps it.

    KEY: a | b        what a user may give. It may gain alternatives
    KEY -> a | b      what a user is given. It may gain quoted values, and no other kind

`integer[1,9]` and `number(0,inf]` are ranges, of a length if on a string or a list. They may widen.
`(required)` marks what must be given, or be in stored data. What follows `  # ` is only for the reader.
"""

import json
import math
import re
from typing import NamedTuple

_LINE = re.compile(r"(.*?)(:| ->) (.*?)( \(required\))?(?:  # .*)?")
_OWNER = re.compile(r"(.*)[ .]")
_RANGE = re.compile(r"(\w+)([\[(])(.+),(.+)([\])])")
_NOTHING = {"null", "absent"}


class Fact(NamedTuple):
    line: str
    is_output: bool
    alternatives: frozenset[str]
    required: bool


def line(key, alternatives, *, output=False, required=False, note=""):
    text = f"{key}{' ->' if output else ':'} {' | '.join(sorted(set(alternatives)))}"
    return text + " (required)" * required + (f"  # {note}" if note else "")


def default(key, value):
    """Only a switch's or a choice's is promised: a number may be tuned."""
    return [line(f"{key} default", [json.dumps(value)], output=True)] if isinstance(value, bool | str) else []


def by_key(lines):
    facts = {}
    for text in lines:
        key, arrow, alternatives, required = _LINE.fullmatch(text).groups()
        assert key not in facts, f"two lines describe {key}"
        facts[key] = Fact(text, arrow != ":", frozenset(alternatives.split(" | ")), bool(required))
    return facts


def breaks(recorded, today):
    """Each way in which today's lines break what the recorded ones promise."""
    old, new = by_key(recorded), by_key(today)
    found = [f"removed: {fact.line}" for key, fact in old.items() if key not in new]
    for key, fact in new.items():
        if key in old:
            if not _keeps(old[key], fact):
                found.append(f"changed: {old[key].line}\n     to: {fact.line}")
        elif fact.required and _existed(_OWNER.match(key)[1], old):
            found.append(f"newly required: {fact.line}")
    return found


def _keeps(old, new):
    lost, gained = old.alternatives - new.alternatives, new.alternatives - old.alternatives
    if old.is_output != new.is_output or (new.required and not old.required):
        return False
    if old.is_output:
        return lost <= _NOTHING and all(re.fullmatch(r'".*"', one) for one in gained)
    return all(any(_covers(wider, one) for wider in gained) for one in lost)


def _covers(wider, narrower):
    (kind, low, high), (other, least, most) = _range(wider), _range(narrower)
    return kind == other and low <= least and most <= high


def _range(alternative):
    """Each end is a number, and a nudge inward if it is open."""
    if not (found := _RANGE.fullmatch(alternative)):
        return alternative, (-math.inf, 0), (math.inf, 0)
    kind, opening, low, high, closing = found.groups()
    return kind, (float(low), opening == "("), (float(high), -(closing == ")"))


def _existed(owner, facts):
    return owner in facts or any(key.startswith((f"{owner} ", f"{owner}.")) for key in facts)
