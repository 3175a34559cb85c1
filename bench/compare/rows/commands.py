"""The wall time of a whole `agentd run` on a warm daemon, against a whole `claude --print`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from .. import installing
from ..daemon import AGENTD, environment
from ..plans import MODELS, WORD, Plan, require
from ..report import Figure, Line
from ..stage import Stage

_API = "anthropic"
_CLAUDE = (str(installing.CLAUDE), "--model", MODELS[_API], "--allowedTools", "Bash", "--print")


def measure(stage: Stage) -> Iterator[Line]:
    site, commands = stage.site(_API, 'sandbox.kind = "bubblewrap"'), stage.sized(50)
    clients: dict[str, Callable[[int], float]] = {
        "agentd": partial(_seconds, stage, (AGENTD, "run"), environment(site), "bash")
    }
    if stage.with_peers:
        provider = {"ANTHROPIC_BASE_URL": stage.model.base_url(_API), "ANTHROPIC_API_KEY": "dummy"}
        env = stage.clean_environment() | installing.QUIET | provider
        clients["Claude Code"] = partial(_seconds, stage, _CLAUDE, env, "Bash")
    with stage.agentd(site):
        for client in clients.values():
            client(3)
        for work, steps, rounds in (
            ("One answer, whole process", 1, 11),
            (f"{commands} shell commands, whole process", commands + 1, 5),
        ):
            runs = {name: partial(client, steps) for name, client in clients.items()}
            samples = stage.interleaved(runs, rounds)
            theirs = Figure(samples["Claude Code"], "s", "Claude Code") if stage.with_peers else None
            yield Line(work, Figure(samples["agentd"], "s"), theirs, must=1 / 2, aim=1 / 4)


def _seconds(stage: Stage, command: Sequence[str], env: Mapping[str, str], tool: str, steps: int) -> float:
    plan = stage.model.expect(Plan(steps, tool=tool, arguments={"command": "cat notes.txt"}))
    began = time.monotonic()
    output = stage.run([*command, plan.prompt()], env)
    seconds = time.monotonic() - began
    stage.model.checked(plan)
    require((WORD * plan.deltas).strip() in output, f"{command[0]} printed no answer: {output[-300:]!r}")
    return seconds
