"""What each kind of sandbox adds to a command's wall time, with its record, as shipped."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from adapters.sandbox.bubblewrap import Bubblewrap
from adapters.sandbox.landlock import Landlock
from adapters.sandbox.unconfined import Unconfined
from ports.sandbox import Command, Exit, Profile, Sandbox, Workspace

ROUNDS = 40


def cases_in(folder: Path) -> dict[str, Command]:
    root = folder / "workspace"
    (root / ".git").mkdir(parents=True)
    hidden = tuple(f"{folder}/.entry{number}" for number in range(20))
    denied = tuple(f"{root}/{number}.env" for number in range(300))
    for path in (*hidden, *denied):
        Path(path).touch()
    workspace = Workspace(str(root), read_only=(f"{root}/.git", f"{root}/.agentd"), hidden=hidden)
    usual = Command(("/bin/bash", "-c", ":"), workspace, {"PATH": os.defpath}, 30, neighbourhood="quiet")
    return {
        "usual": usual,
        "domains": replace(usual, workspace=replace(workspace, profile=Profile(network=("example.test",)))),
        "300 more hidden": replace(usual, workspace=replace(workspace, hidden=hidden + denied)),
        "with a neighbour": replace(usual, neighbourhood="busy"),
    }


async def start_neighbour(tasks: TaskGroup, sandbox: Sandbox, beside: Command) -> None:
    running = anyio.Event()
    command = replace(beside, argv=("/bin/bash", "-c", "echo; sleep 3600"), timeout=3600, background=True)
    tasks.start_soon(sandbox.run, command, lambda _: running.set())
    await running.wait()


async def milliseconds(sandbox: Sandbox, command: Command) -> float:
    output = bytearray()
    started = time.perf_counter()
    ended = await sandbox.run(command, output.extend)
    assert ended == Exit(0), output
    return (time.perf_counter() - started) * 1000


async def main(folder: Path) -> None:
    cases, home = cases_in(folder), folder / "state"
    kinds: dict[str, Sandbox] = {
        "off": Unconfined(home),
        "bubblewrap": Bubblewrap(home=home),
        "bubblewrap-0": Bubblewrap(max_abi=0, home=home),
        "landlock": Landlock(home=home),
        "landlock-1": Landlock(max_abi=1, home=home),
    }
    times: dict[tuple[str, str], list[float]] = {}
    async with anyio.create_task_group() as tasks:
        for kind, sandbox in kinds.items():
            if problem := (await sandbox.status()).problem:
                print(f"{kind:14}{problem}")
                continue
            await start_neighbour(tasks, sandbox, cases["with a neighbour"])
            times |= {(kind, case): [] for case in cases}
        for _ in range(ROUNDS):  # interleaved, so that a busy moment falls on all alike
            for (kind, case), samples in times.items():
                samples.append(await milliseconds(kinds[kind], cases[case]))
        tasks.cancel_scope.cancel()
    for (kind, case), samples in times.items():
        print(f"{kind:14}{case:18}median {statistics.median(samples):6.1f} ms, least {min(samples):6.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        anyio.run(main, Path(path).resolve())
