"""What each kind adds to a command: python -m tests.sandbox.cost"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import anyio

from tests.sandbox.support import Shell, working_sandbox

ROUNDS = 40


async def main(folder):
    root = folder / "workspace"
    (root / ".git").mkdir(parents=True)
    hidden = [folder / f".entry{number}" for number in range(20)]
    denied = [root / f"{number}.env" for number in range(300)]
    for path in (*hidden, *denied):
        path.touch()
    usual = {"read_only": [root / ".git", root / ".agentd"], "hidden": hidden, "env": {"PATH": os.defpath}}
    cases = {
        "usual": usual,
        "domains": usual | {"network": ("example.test",)},
        "300 more hidden": usual | {"hidden": hidden + denied},
    }
    kinds = ("off", "bubblewrap", "bubblewrap-0", "landlock", "landlock-1")
    shells = {kind: Shell(await working_sandbox(kind), root) for kind in kinds}
    times = {(kind, case): [] for kind in kinds for case in cases}
    for _ in range(ROUNDS):  # interleaved, so that a busy moment falls on all alike
        for (kind, case), samples in times.items():
            started = time.perf_counter()
            await shells[kind].succeeds(":", **cases[case])
            samples.append((time.perf_counter() - started) * 1000)
    for (kind, case), samples in times.items():
        print(f"{kind:14}{case:18}median {statistics.median(samples):6.1f} ms, least {min(samples):6.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        anyio.run(main, Path(path).resolve())
