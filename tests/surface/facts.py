"""One line of a snapshot, and whether today's surface still keeps it.

    KEY: a | b        what a user may give. It may gain alternatives
    KEY -> a | b      what a user is given. It may gain quoted values, and no other kind

`(required)` marks what must be given, or be in stored data. What follows `  # ` is only for the reader.
"""

import re
from typing import NamedTuple

_LINE = re.compile(r"(.*?)(:| ->) (.*?)( \(required\))?(?:  # .*)?")
_OWNER = re.compile(r"(.*)[ .]")
_NOTHING = {"null", "absent"}


class Fact(NamedTuple):
    line: str
    is_output: bool
    alternatives: frozenset[str]
    required: bool


def line(key, alternatives, *, output=False, required=False, note=""):
    text = f"{key}{' ->' if output else ':'} {' | '.join(sorted(set(alternatives)))}"
    return text + " (required)" * required + (f"  # {note}" if note else "")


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
    return not lost


def _existed(owner, facts):
    return owner in facts or any(key.startswith((f"{owner} ", f"{owner}.")) for key in facts)
