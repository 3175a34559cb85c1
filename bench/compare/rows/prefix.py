"""Whether each request extends the one before, over several turns of one session."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..plans import Plan
from ..report import Figure, Line
from ..stage import Stage

_TURNS = 3
_CACHE_MARK = re.compile(rb',"cache_control":\{[^{}]*\}')
_END = b"]}"  # of the history, which is a body's last field


def measure(stage: Stage) -> Iterator[Line]:
    for api in stage.apis:
        # Long enough for reminders to fire, and with reasoning, so that there are signatures.
        plan = Plan(stage.sized(30), turns=_TURNS, reasoning="I should read it again.", keep_bodies=True)
        stage.model.expect(plan)
        with stage.agentd(stage.site(api)) as agentd:
            characters = sum(agentd.take_turn(plan, turn, session_id="one") for turn in range(_TURNS))
        pairs = list(pairwise(stage.model.checked(plan, characters).bodies))
        changed = Figure([sum(not extends(*pair) for pair in pairs)], "times")
        yield Line(f"Prefix changed, in {len(pairs)} requests, `{api}`", changed, must=0, is_relative=False)


def extends(earlier: bytes, later: bytes) -> bool:
    """Byte for byte, cache marks aside."""
    earlier, later = _CACHE_MARK.sub(b"", earlier), _CACHE_MARK.sub(b"", later)
    return earlier.endswith(_END) and later.startswith(earlier.removesuffix(_END) + b",")
