"""What agentd hands to other programs: hooks, notifications' targets, later CI steps and MCP clients."""

import json
import re

from agentd.bridges.tool_server import server
from tests.support.scripts import calls, write
from tests.support.waiting import until, written
from tests.surface.facts import line
from tests.surface.outputs import paths, site_with
from tests.surface.shapes import shape


def handed():
    with site_with([calls(write("allowed")), calls(write("asked"))]) as site:
        hook, notification, step = (site.folder / name for name in ("hook", "notification", "step"))
        site.configure(
            policy={"allow": ["write_file(allowed)"]},
            hooks=[{"name": "h", "point": "post_tool", "command": f"cat > {hook}", "sandboxed": False}],
            notifications=[{"name": "n", "command": ["tee", str(notification)]}],
        )
        actions = {"GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": str(step)}
        ran = site.agentd("run", "--approver", "park", "Go", env=actions)
        assert ran.returncode == 5, ran
        for path in (hook, notification):
            message = json.loads(until(lambda path=path: written(path)))
            for key in paths(message, opaque=("arguments",)):
                yield line(f"{path.name} {key}", ["key"], output=True)
        for name in re.findall(r"^(\w+)(?:=|<<)", step.read_text(), re.MULTILINE):
            yield line(f"github output {name}", ["key"], output=True)


def mcp():
    for name, offer in server._OFFERS.items():
        yield from shape(f"{name} arguments", offer.arguments, "input")
        yield from shape(f"{name} result", offer.result, "output")
