"""One very long turn in a small window, from each API, with a change of provider and a crash on the way.

The strict server refuses a request that is over the window or breaks a provider's rule. Halfway, the first
provider's quota is spent and the turn falls back to the next API. Every other turn is an agent's.
The daemon is killed once while it waits for a summary.
Exits 1 if the turn does not finish whole, or if the daemon's memory keeps growing.
"""

import argparse
import os
import re
import signal
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from agentd.client import Client
from agentd.testing import Request, ScriptedServer
from ports.values import JsonObject

from .compare.daemon import daemon
from .compare.plans import MODELS

WINDOW = 8000
PROMPT = "Read every page of the atlas."
MOST_GROWTH_MB = 4


@dataclass
class Reader:
    """A model that knows only what its request says, so it repeats or skips a step if that is wrong."""

    first_api: str
    steps: int
    is_summarising: threading.Event = field(default_factory=threading.Event)
    pid: int = 0
    largest: int = 0
    memory: dict[int, float] = field(default_factory=dict)

    def __call__(self, request: Request) -> JsonObject:
        self.largest = max(self.largest, request.size // 4)
        seen = "\n".join((*request.user_texts, *request.tool_results))
        page = max(map(int, re.findall(r"(?:This is|Read up to) page (\d+)", seen)), default=0)
        if request.api == self.first_api and page >= self.steps // 2:
            return {"fault": "quota"}
        if "about to leave your context" in request.user_texts[-1]:
            hold = page >= self.steps // 4 and not self.is_summarising.is_set()
            if hold:
                self.is_summarising.set()
            return {"text": f"- Read up to page {page}.", "hold": hold}
        assert PROMPT in seen, "the open request is gone"
        self.memory[page] = resident_mb(self.pid)
        if page == self.steps - 1:
            return {"text": "Done."}
        call = {"name": "read_file", "arguments": {"path": "atlas.txt", "offset": page + 1, "limit": 1}}
        return {"reasoning": "There is more to read.", "text": "Next.", "calls": [call]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--api", action="append", choices=list(MODELS), help="to start from; default: each")
    arguments, apis = parser.parse_args(), list(MODELS)
    print(f"{'from':18}{'to':18}agent steps  compactions  largest  MB at 60%  at the end")
    lanes = [
        (api, apis[(n + 1) % len(apis)], n % 2 == 1)
        for n, api in enumerate(apis)
        if api in (arguments.api or apis)
    ]
    with ProcessPoolExecutor(2) as pool:
        runs = [
            pool.submit(run, api, fallback, arguments.steps, as_agent) for api, fallback, as_agent in lanes
        ]
        return 0 if all(one.result() for one in runs) else 1


def run(api: str, fallback: str, steps: int, as_agent: bool) -> bool:
    reader = Reader(api, steps)
    with (
        tempfile.TemporaryDirectory() as name,
        ScriptedServer(reader, context_window=WINDOW, record=False) as server,
    ):
        folder, config = Path(name), config_for(server, api, fallback, steps)
        (project := folder / "project").mkdir()
        (project / "atlas.txt").write_text(
            "".join(f"This is page {n + 1}. {'x' * 300}\n" for n in range(steps))
        )
        if as_agent:  # in its standing session, so that summaries go through MEMORY.md
            (folder / "agents/reader").mkdir(parents=True)
            (folder / "agents/reader/AGENTS.md").write_text("You read atlases.")
        with daemon(folder, config) as (client, reader.pid):
            client.start(PROMPT, project, turn_id="long", agent="reader" if as_agent else None)
            assert reader.is_summarising.wait(600), (server.violations, server.script_errors)
            os.kill(reader.pid, signal.SIGKILL)
        with daemon(folder, config) as (client, reader.pid):
            result = client.wait("long")
            counts = audit(client, result["session_id"], steps)
        assert (result["status"], result["steps"], result["text"]) == ("completed", steps, "Done."), result
        assert not server.violations + server.script_errors, (server.violations, server.script_errors)
    # From after the restart and the second SDK's import.
    before, after = reader.memory[steps * 6 // 10], reader.memory[steps - 1]
    figures = f"{steps:6}{counts['history.compacted']:13}{reader.largest:9}{before:11.1f}{after:12.1f}"
    print(f"{api:18}{fallback:18}{'yes' if as_agent else 'no':5}{figures}", flush=True)
    return after - before <= MOST_GROWTH_MB


def config_for(server: ScriptedServer, api: str, fallback: str, steps: int) -> str:
    first, second = (f"via-{one}/{MODELS[one]}" for one in (api, fallback))
    lines = [f'model = "{first}"', f'fallback_models = ["{second}"]', f"limits.max_steps = {steps}"]
    for one in (api, fallback):
        lines += (f"[providers.via-{one}]", f'api = "{one}"', f'base_url = "{server.base_url(one)}"')
        lines += (f'[models."via-{one}/{MODELS[one]}"]', f"context_window = {WINDOW}")
    return "\n".join(lines)


def audit(client: Client, session_id: str, steps: int) -> Counter[str]:
    """Every page was read once and in order, and the only failure was the spent quota."""
    counts: Counter[str] = Counter()
    pages, failures, after = [], [], 0
    while (page := client.events(session_id, after))["events"]:
        after = page["next_after"]
        for event in page["events"]:
            counts[event["type"]] += 1
            if event["type"] == "tool.finished":
                pages += re.findall(r"This is page (\d+)", event["data"]["result"]["text"])
            elif event["type"] in ("model.failed", "compaction.failed"):
                failures.append(event["data"].get("kind", event["data"]))
    assert pages == [str(n) for n in range(1, steps)], "a page was skipped or read twice"
    assert (failures, counts["turn.resumed"]) == (["quota"], 1), (failures, counts)
    return counts


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


if __name__ == "__main__":
    sys.exit(main())
