"""From launch until the server has the first request: `agentd run --standalone`, and a bare script."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ..daemon import AGENTD, environment
from ..plans import MODELS, WORD, Plan, require
from ..processes import ROOT
from ..report import Figure, Line
from ..stage import Stage

_SCRIPT = str(ROOT / "bench/compare/peers/first_request.py")


def measure(stage: Stage) -> Iterator[Line]:
    for api in stage.apis:
        # In agentd's own environment, since what an SDK imports depends on what is installed beside it.
        script = (sys.executable, "-P", _SCRIPT, api, stage.model.base_url(api), MODELS[api])
        runs = {
            "agentd": partial(_seconds, stage, (AGENTD, "run", "--standalone"), environment(stage.site(api))),
            "bare": partial(_seconds, stage, script, stage.clean_environment()),
        }
        for run in runs.values():
            run()
        samples = stage.interleaved(runs, rounds=5)
        ours, bare = Figure(samples["agentd"], "s"), Figure(samples["bare"], "s", "a bare script")
        yield Line(f"Cold start to the first request, `{api}`", ours, bare, must=1.5, aim=1.1)


def _seconds(stage: Stage, command: Sequence[str], env: Mapping[str, str]) -> float:
    plan = stage.model.expect(Plan(steps=1))
    began = time.monotonic()
    output = stage.run([*command, plan.prompt()], env)
    require((WORD * plan.deltas).strip() in output, f"{command[0]} printed no answer: {output[-300:]!r}")
    return stage.model.checked(plan).first_request_at - began
