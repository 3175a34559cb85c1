"""Each conversation of a family plays a script of its own, so their order does not matter."""

import json

from tests.support.scripts import call, calls
from tests.support.waiting import eventually

STEP_COST = 0.01
USAGE = {"input_tokens": 1000, "cost_usd": STEP_COST}


def scripts(folder, **replies):
    """The config in which `main` is the model, and each other script one that a task may name."""
    names = {}
    for name, script in replies.items():
        priced = [{"usage": USAGE, **({"text": r} if isinstance(r, str) else r)} for r in script]
        (folder / f"{name}.json").write_text(json.dumps(priced))
        names[name] = f"script/{folder / name}.json"
    return {"model": names["main"], "subagents": {"models": names}}


def task(model="child", prompt="Look.", **more):
    return {"prompt": prompt, "model": model, **more}


def fan_out(*tasks, **more):
    return calls(call("agent", tasks=list(tasks), **more))


def ask(agent, prompt="Help."):
    return calls(call("call_agent", agent=agent, prompt=prompt))


def workspace(root, **allowed):
    (root / "AGENTD_ROOT").touch()
    for name, targets in allowed.items():
        (root / name).mkdir()
        (root / name / "AGENTS.md").write_text(f"You are {name}.")
        if targets is not None:
            (root / name / "WACKYPUB_ALLOWED_AGENTS").write_text(targets)


async def children(agent, turn_id):
    return (await agent.service.ports.journal.family(turn_id))[1:]


async def until_status(agent, turn_id, status):
    async def reached():
        return (await agent.service.turn(turn_id)).status == status

    await eventually(reached)


async def results(agent, session_id="s"):
    return [event.result for event in await agent.events(session_id) if event.type == "tool.finished"]
