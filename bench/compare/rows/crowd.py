"""Many turns that stream at once in one daemon, each with a subscriber on a connection of its own."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..contenders import PATIENCE, Agentd
from ..plans import Plan, require
from ..processes import cpu_once_idle, cpu_seconds, resident_mb
from ..report import Figure, Line
from ..stage import Stage
from ..subscriber import Subscriber

PAUSE = 0.01
_STEPS = 5
_STALLED = 60  # seconds without one more open stream


def measure(
    stage: Stage, turns: int = 1000, must: float | None = 250, aim: float | None = None
) -> Iterator[Line]:
    turns = stage.sized(turns)
    samples = stage.interleaved({turns: lambda: _one_crowd(stage, turns)}, rounds=1)[turns]
    memory, cpu, seconds, server = zip(*samples, strict=True)
    work = f"{turns:,} turns streaming at once, all complete: peak memory"
    yield Line(work, Figure(memory, "MB"), must=must, aim=aim, is_relative=False)
    yield Line("The same: CPU per step", Figure(cpu, "ms"))
    servers = Figure(server, "s", "the server's CPU")
    yield Line("The same: wall time", Figure(seconds, "s"), servers, is_relative=False)


@contextmanager
def roomy_daemon(stage: Stage, turns: int) -> Iterator[Agentd]:
    caps = ("limits.max_concurrent_turns", "limits.max_open_turns", "daemon.max_connections")
    with stage.agentd(stage.site(stage.apis[0], *(f"{cap} = {turns + 10}" for cap in caps))) as agentd:
        agentd.cpu_for(Plan(_STEPS))
        yield agentd


async def all_streaming(agentd: Agentd, plan: Plan) -> list[Subscriber]:
    """Starts the plan's turns, and returns once the server has had a stream open for each at one time."""
    subscribers = [await agentd.start(plan.prompt(turn)) for turn in range(plan.turns)]
    most, deadline = 0, time.monotonic() + _STALLED
    while (tally := await asyncio.to_thread(agentd.model.tally, plan)).most_streams < plan.turns:
        if tally.most_streams > most:
            most, deadline = tally.most_streams, time.monotonic() + _STALLED
        ended = [str(one.outcome.result())[:600] for one in subscribers if one.outcome.done()]
        problem = f"only {most} of {plan.turns} streams opened at once; turns that ended: {ended[:1]}"
        require(not ended and time.monotonic() < deadline, problem)
        await asyncio.sleep(0.1)
    return subscribers


def _one_crowd(stage: Stage, turns: int) -> tuple[float, float, float, float]:
    model = stage.model
    plan = model.expect(Plan(_STEPS, turns=turns, pause=PAUSE, together=True))
    with roomy_daemon(stage, turns) as agentd:
        began, ours, servers = time.monotonic(), cpu_seconds(agentd.pid), cpu_seconds(model.pid)
        characters = asyncio.run(_characters(agentd, plan))
        seconds = time.monotonic() - began
        model.checked(plan, characters)
        ms_per_step = (cpu_once_idle(agentd.pid) - ours) / (turns * _STEPS) * 1e3
        return resident_mb(agentd.pid, peak=True), ms_per_step, seconds, cpu_seconds(model.pid) - servers


async def _characters(agentd: Agentd, plan: Plan) -> int:
    async with asyncio.timeout(PATIENCE):
        return sum([await subscriber.completed(plan) for subscriber in await all_streaming(agentd, plan)])
