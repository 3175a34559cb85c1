"""Prints the figures of docs/cluster.md. Run it on a quiet machine."""

import json
import random
import signal
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

from bench.waiting import until

from ..compare.model import scripted_model
from ..compare.plans import Plan, require
from ..compare.processes import resident_mb
from ..compare.report import Figure
from ..compare.stage import Stage
from .servers import Postgres, Temporal
from .setups import Setup, set_up

ROUNDS, STEPS, TURNS, HELD, HELD_SECONDS = 5, 200, 30, 300, 10
FAILOVERS = {signal.SIGKILL: 10, signal.SIGSTOP: 5}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, scripted_model() as model, Postgres() as postgres:
        stage = Stage(model, Path(folder).resolve())
        for name, server in {"SQLite": None, "PostgreSQL": postgres}.items():
            with set_up(stage, server, None) as setup:
                report_turns(name, setup)
        with Temporal() as temporal:
            with set_up(stage, postgres, temporal) as setup:
                report_turns("Cluster", setup)
                report_held_turns(setup)
            with set_up(stage, postgres, temporal) as setup:
                setup.add_worker()
                for how, times in FAILOVERS.items():
                    seconds = [fail_over(setup, how, f"{how.name}-{n}") for n in range(times)]
                    print(f"Failover after {how.name}: {Figure(seconds, 's')}", flush=True)


def report_turns(name: str, setup: Setup) -> None:
    def take(turns: int, steps: int) -> None:
        for _ in range(turns):
            plan = setup.door.model.expect(Plan(steps))
            setup.door.take_turn(plan)
            setup.door.model.checked(plan)

    take(1, 20)
    report(f"{name}, a step of {STEPS}", setup, partial(take, 1, STEPS), STEPS)
    report(f"{name}, a turn of one step", setup, partial(take, TURNS, 1), TURNS)


def report_held_turns(setup: Setup) -> None:
    """Turns that wait for their model, as most do most of the time."""
    client, project, [worker] = setup.door.client, setup.door.project, setup.workers.values()
    (project / "held.json").write_text(json.dumps([{"text": "Never.", "hold": True}]))
    before = resident_mb(worker.pid)
    turns = [client.start("Wait.", project, model="script/held.json")["turn_id"] for _ in range(HELD)]
    until(lambda: all(client.turn(turn_id)["status"] == "running" for turn_id in turns))
    report(
        "Cluster, a second of a waiting turn", setup, partial(time.sleep, HELD_SECONDS), HELD * HELD_SECONDS
    )
    print(f"Cluster, a waiting turn's memory: {(resident_mb(worker.pid) - before) / HELD:.2f} MB")
    for turn_id in turns:
        client.cancel(turn_id)
    require(all(client.wait(turn_id)["status"] == "cancelled" for turn_id in turns), "a held turn failed")


def report(work: str, setup: Setup, do: Callable[[], None], units: int) -> None:
    samples = defaultdict(list)
    for _ in range(ROUNDS):
        before, began = setup.meters(), time.monotonic()
        do()
        samples["Wall time"].append(1e3 * (time.monotonic() - began) / units)
        for meter, value in setup.meters().items():
            samples[meter].append((value - before[meter]) / units)
    print(work)
    for meter, values in samples.items():
        print(f"  {Figure(values, 'kB' if meter.endswith('WAL') else 'ms', meter)}", flush=True)


def fail_over(setup: Setup, how: signal.Signals, name: str) -> float:
    """Seconds from the signal, in mid-call, until the turn goes on in the other of two workers."""
    client, project = setup.door.client, setup.door.project
    call = {"name": "bash", "arguments": {"command": f"touch {name}; sleep 60"}}
    (project / "fail.json").write_text(json.dumps([{"calls": [call]}, "Done."]))
    client.start("Go.", project, session_id=name, turn_id=name, mode="auto", model="script/fail.json")
    until((project / name).exists)
    worker = setup.workers.pop(next(log for log in setup.workers if f'"{name}"' in log.read_text()))
    time.sleep(random.Random(name).uniform(0, 2))  # anywhere between two heartbeats
    worker.send_signal(how)
    began = time.time()
    require(client.wait(name)["text"] == "Done.", "the turn did not go on")
    worker.kill()
    setup.add_worker()
    resumed = next(event for event in client.events(name)["events"] if event["type"] == "turn.resumed")
    return datetime.fromisoformat(resumed["at"]).timestamp() - began


if __name__ == "__main__":
    main()
