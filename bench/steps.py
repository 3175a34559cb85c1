"""The daemon's CPU time per step, as shipped: socket, synced journal, policy, a real tool and a subscriber.

A step is one streamed reply with a call, and that call: read_file on 1 KB.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentd.client import Client
from agentd.testing import ScriptedServer

MODELS = {
    "openai-chat": "qwen3",
    "openai-responses": "gpt-5.5",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini-3.5-flash",
}
STEP = {
    "text": "I will now read the file once more.",
    "calls": [{"name": "read_file", "arguments": {"path": "notes.txt"}}],
}
LENGTHS, REPEATS = (20, 200), 5


def main() -> None:
    print(f"CPU ms per step: median (least to most) of {REPEATS} turns")
    print(f"{'':18}" + "".join(f"{f'{steps} steps':24}" for steps in LENGTHS))
    for api, model in MODELS.items():
        with tempfile.TemporaryDirectory() as folder, ScriptedServer([], record=False) as server:
            project = Path(folder, "project")
            project.mkdir()
            (project / "notes.txt").write_text(f"{'x' * 63}\n" * 16)
            provider = f'api = "{api}"\nbase_url = "{server.base_url(api)}"'
            config = f'model = "bench/{model}"\n[providers.bench]\n{provider}'
            with daemon(Path(folder), config) as (client, pid):
                cpu_per_step(client, pid, server, project, 5)  # imports the SDK
                cells = []
                for steps in LENGTHS:
                    runs = [cpu_per_step(client, pid, server, project, steps) for _ in range(REPEATS)]
                    cells.append(f"{statistics.median(runs):.1f} ({min(runs):.1f} to {max(runs):.1f})")
        print(f"{api:18}" + "".join(f"{cell:24}" for cell in cells))


@contextmanager
def daemon(folder: Path, config: str) -> Iterator[tuple[Client, int]]:
    (folder / "config.toml").write_text(config)
    places = {
        "AGENTD_CONFIG": "config.toml",
        "AGENTD_HOME": "state",
        "AGENTD_SOCKET": "agentd.sock",
        "HOME": "home",
    }
    env = {"PATH": os.environ["PATH"], **{name: str(folder / place) for name, place in places.items()}}
    command = [sys.executable, "-P", "-m", "agentd", "serve"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr is not None
            assert any(b'"listening"' in line for line in process.stderr), "the daemon did not start"
            yield Client(env["AGENTD_SOCKET"]), process.pid
        finally:
            process.terminate()
            process.communicate()


def cpu_per_step(client: Client, pid: int, server: ScriptedServer, project: Path, steps: int) -> float:
    server.add({**STEP, "repeat": steps - 1}, "Done.")
    cpu_clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) returns: all of that process's threads
    before = time.clock_gettime(cpu_clock)
    *items, result = client.follow(client.start("Read.", project)["turn_id"])
    spent = time.clock_gettime(cpu_clock) - before
    reads = [
        item for item in items if item["type"] == "tool.finished" and not item["data"]["result"]["is_error"]
    ]
    assert (result["status"], result["steps"], len(reads)) == ("completed", steps, steps - 1), result
    return spent / steps * 1000


if __name__ == "__main__":
    main()
