"""How long `turn/cancel` takes while a thousand other turns stream.

Cancels go out on a schedule, whether or not earlier ones are answered, so a stall delays them all.
"""

import asyncio
import math
import os
import signal
import time
from collections.abc import Iterator
from functools import partial

from ..contenders import PATIENCE, Agentd
from ..plans import Plan, require
from ..report import Figure, Line
from ..stage import Stage
from .crowd import PAUSE, all_streaming, roomy_daemon

_APART = 0.05
_NEVER_REACHED = 10_000  # steps


def measure(stage: Stage) -> Iterator[Line]:
    others, cancels = stage.sized(1000), stage.sized(100)
    # The crowd's load takes the daemon's whole core. Slow answers do not, and so show a cancel's own time.
    loads = {
        "turns in a tool loop": partial(Plan, _NEVER_REACHED, pause=PAUSE),
        "slow answers": partial(Plan, 1, deltas=2000, pause=1),
    }
    for load, make in loads.items():
        run = partial(_one_run, stage, partial(make, turns=others + cancels, together=True), cancels)
        answers, ends, lags = zip(*stage.interleaved({load: run}, rounds=1)[load], strict=True)
        work = f"`turn/cancel` among {others:,} {load}, p99"
        for until, runs in (("its answer", answers), ("the turn's end", ends)):
            p99, p50 = _percentile(runs, 99), _percentile(runs, 50, "p50")
            yield Line(f"{work} to {until}", p99, p50, aim=50, is_relative=False)
        yield Line("The same: the harness's own lag, p99", _percentile(lags, 99))


def _percentile(runs: tuple[list[float], ...], rank: int, name: str = "") -> Figure:
    return Figure([sorted(run)[math.ceil(len(run) * rank / 100) - 1] * 1e3 for run in runs], "ms", name)


def _one_run(stage: Stage, make: partial[Plan], cancels: int) -> tuple[list[float], ...]:
    plan = stage.model.expect(make())
    with roomy_daemon(stage, plan.turns) as agentd:
        latencies = asyncio.run(asyncio.wait_for(_latencies(agentd, plan, cancels), PATIENCE))
        os.kill(agentd.pid, signal.SIGKILL)  # a graceful stop would wait for the other turns
    return latencies


async def _latencies(agentd: Agentd, plan: Plan, cancels: int) -> tuple[list[float], ...]:
    subscribers = await all_streaming(agentd, plan)
    chosen = subscribers[:: plan.turns // cancels][:cancels]
    lags, began = [], time.monotonic() + 1
    for number, subscriber in enumerate(chosen):
        due = began + number * _APART
        await asyncio.sleep(due - time.monotonic())
        subscriber.cancel()
        lags.append(max(0, subscriber.cancelled_at - due))
    for subscriber in chosen:
        outcome = await subscriber.outcome
        require(outcome.get("status") == "cancelled", f"a cancelled turn ended {str(outcome)[:600]}")
        await subscriber.cancel_answered.wait()
    running = sum(not subscriber.outcome.done() for subscriber in subscribers)
    require(running == plan.turns - cancels, f"only {running} other turns ran to the end of the cancels")
    problems = agentd.model.tally(plan).problems
    require(not problems, "; ".join(problems[:3]))
    for subscriber in subscribers:
        subscriber.close()
    answers = [one.cancel_answered_at - one.cancelled_at for one in chosen]
    return answers, [one.ended_at - one.cancelled_at for one in chosen], lags
