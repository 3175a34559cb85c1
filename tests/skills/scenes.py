"""A turn's scene under the real policy, and calls made as the loop makes them."""

from pathlib import Path

from adapters.policy.policy import RulePolicy
from adapters.sandbox.choose import choose_sandbox
from ports.agent_place import Place
from ports.agents import Agent
from ports.bounds import Bounds, Layer, RuleSpec
from ports.scene import Scene
from ports.tools import ToolContext
from ports.turns import Limits, Retry, TurnSettings


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def agent_at(folder, *, root, state=None, trusted=False):
    put(folder / "AGENTS.md", "Help.")
    return Agent(Place(folder.name, str(folder), root and str(root), str(state or folder)), "Help.", trusted)


async def scene_in(cwd, agent=None, *, deny=(), private=(), use_tools=True, turn_id="t"):
    cwd.mkdir(parents=True, exist_ok=True)
    policy = RulePolicy(["read_file"], choose_sandbox("off", cwd), Path.home(), private)
    bounds = Bounds(layers=(Layer(None, (), (), tuple(map(RuleSpec, deny))),))
    settings = TurnSettings(
        str(cwd), (), "standard", "block", Limits(9, 1), Retry(1, 0, 0), "", bounds, use_tools=use_tools
    )
    return Scene("s", turn_id, settings, await policy.rules_for(str(cwd), "standard", bounds), agent)


async def use(toolbox, scene, room=60_000, **arguments):
    [tool] = await toolbox.tools_for(scene)
    workspace = scene.rules.workspace
    context = ToolContext(workspace, {}, None, scene.rules.may_read, print, room=room)
    return (await tool.run(arguments, await tool.plan(arguments, workspace), context)).text
