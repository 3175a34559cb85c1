"""CPU per streamed delta, from one long answer."""

from collections.abc import Iterator
from functools import partial

from ..contenders import Contender
from ..plans import Plan
from ..report import Figure, Line, cheapest_framework
from ..stage import Stage

_PAUSE = 0.005


def measure(stage: Stage) -> Iterator[Line]:
    first = stage.apis[0]
    with stage.loops() as loops:
        peers = [name for name in loops if name not in stage.apis]
        runs = {name: partial(_us_per_delta, loop, stage.sized(20_000)) for name, loop in loops.items()}
        flooded = _figures(stage.interleaved(runs, rounds=3))
        # A real model's deltas come one at a time, and each costs a wake-up.
        runs = {
            name: partial(_us_per_delta, loops[name], stage.sized(400), _PAUSE) for name in (first, *peers)
        }
        paced = _figures(stage.interleaved(runs, rounds=3))
    for api in stage.apis:
        yield Line(
            f"CPU per delta, `{api}`", flooded[api], cheapest_framework(flooded), must=1 / 5, aim=1 / 15
        )
    for name in peers:
        yield Line(f"CPU per delta, {name}", flooded[name])
    yield Line(
        f"CPU per delta, {_PAUSE * 1e3:g} ms apart, `{first}`", paced[first], cheapest_framework(paced)
    )


def _us_per_delta(loop: Contender, deltas: int, pause: float = 0) -> float:
    return loop.cpu_for(Plan(steps=1, deltas=deltas, pause=pause)) / deltas * 1e6


def _figures(samples: dict[str, list[float]]) -> dict[str, Figure]:
    return {name: Figure(values, "µs") for name, values in samples.items()}
