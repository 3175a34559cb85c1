"""Whether a late step of a very long turn takes more work than an early one, sending the bytes aside.

The server reads the client's CPU clock as each request arrives. A bare client then sends requests of the
same sizes, and what it spends on the same steps is taken off.
"""

from collections.abc import Iterator
from itertools import pairwise

from ..contenders import Agentd, Peer
from ..plans import RESULT_MARK, Plan, Tally, require
from ..report import Figure, Line
from ..stage import Stage

_FLAT = 1.2


def measure(stage: Stage) -> Iterator[Line]:
    api, steps = stage.apis[0], stage.sized(2000, least=20)
    with stage.agentd(stage.site(api)) as agentd, stage.peer("bare_sender") as bare:
        _turn_and_its_bytes(agentd, bare, 20)
        pairs = stage.interleaved({api: lambda: _turn_and_its_bytes(agentd, bare, steps)}, rounds=3)[api]
    tenth = steps // 10
    early, late = range(tenth // 4, tenth // 4 + tenth), range(steps - 1 - tenth, steps - 1)

    def figures(span: range, name: str = "") -> tuple[Figure, Figure, Figure]:
        whole, sending = ([_ms_per_step(pair[side], span) for pair in pairs] for side in (0, 1))
        own = [ours - theirs for ours, theirs in zip(whole, sending, strict=True)]
        return Figure(own, "ms", name), Figure(whole, "ms", name), Figure(sending, "ms", name)

    own, whole, sending = zip(figures(late), figures(early, f"steps {_named(early)}"), strict=True)
    megabytes = pairs[0][0].sizes[-1] / 1e6
    yield Line(f"Own work per step, steps {_named(late)}, `{api}`", *own, must=_FLAT)
    yield Line(f"The same, with sending requests of up to {megabytes:.1f} MB", *whole)
    yield Line("Sending alone, on bare aiohttp", *sending)


def _turn_and_its_bytes(agentd: Agentd, bare: Peer, steps: int) -> tuple[Tally, Tally]:
    model = agentd.model
    plan = model.expect(Plan(steps, watched_pid=agentd.pid))
    ours = model.checked(plan, agentd.take_turn(plan))
    require(all(a < b for a, b in pairwise(ours.sizes)), "a request was no larger than the one before")
    plan = model.expect(Plan(steps, deltas=1, watched_pid=bare.pid))
    bare.ask({"prompt": plan.prompt(), "result": RESULT_MARK.decode(), "sizes": ours.sizes})
    theirs = model.checked(plan)
    require(theirs.sizes == ours.sizes, "the bare client sent other sizes")
    return ours, theirs


def _ms_per_step(tally: Tally, span: range) -> float:
    return (tally.cpu[span.stop] - tally.cpu[span.start]) / len(span) * 1e3


def _named(span: range) -> str:
    return f"{span.start + 1:,} to {span.stop:,}"
