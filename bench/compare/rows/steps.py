"""CPU per step: a streamed reply with a call, and that call, which reads 1 KB."""

from collections.abc import Iterator
from functools import partial

from ..contenders import Contender
from ..plans import Plan
from ..report import Figure, Line, cheapest_framework
from ..stage import Stage


def measure(stage: Stage) -> Iterator[Line]:
    short, long = stage.sized(20), stage.sized(200)
    with stage.loops() as loops:
        runs = {
            (name, steps): partial(_ms_per_step, loop, steps)
            for steps in (short, long)
            for name, loop in loops.items()
        }
        samples = stage.interleaved(runs, rounds=5)
    figures = {name: Figure(samples[name, long], "ms") for name in loops}
    work, cheapest = f"CPU per step, {long} steps", cheapest_framework(figures)
    for api in stage.apis:
        yield Line(f"{work}, `{api}`", figures[api], cheapest, must=1 / 10, aim=1 / 20)
    for name in loops:
        before = Figure(samples[name, short], "ms", f"{short} steps")
        if name in stage.apis:
            yield Line(f"Growth to {long} steps, `{name}`", figures[name], before, must=1.5, aim=1.1)
        else:
            yield Line(f"Growth to {long} steps, {name}", figures[name], before)


def _ms_per_step(loop: Contender, steps: int) -> float:
    return loop.cpu_for(Plan(steps)) / steps * 1e3
