import json
import os
import sys
from pathlib import Path

from tests.support.scripts import call, calls

SCRIPT = Path(__file__).with_name("fake_server.py")
PYTHON = os.path.realpath(sys.executable)
DONE = {"text": "Done."}


class Fake:
    """The settings of a fake server, and its diary."""

    def __init__(self, folder):
        self.diary = folder / "diary.jsonl"

    def server(self, *, settings=None, **options):
        argument = json.dumps({"diary": str(self.diary), **options})
        return {"command": PYTHON, "args": ["-IS", str(SCRIPT), argument], **(settings or {})}

    def config(self, *, name="fake", mcp=None, **options):
        return {"mcp": {"servers": {name: self.server(**options)}, "wait": 60, **(mcp or {})}}

    def noted(self, kind):
        lines = self.diary.read_text().split("\n")[:-1] if self.diary.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["kind"] == kind]

    @property
    def pids(self):
        return [entry["pid"] for entry in self.noted("start")]

    @property
    def called(self):
        return [entry["params"]["name"] for entry in self.noted("tools/call")]


def tool(name, schema=None, **more):
    return {"name": name, "inputSchema": schema or {"type": "object"}, **more}


def nested(levels):
    return {"type": "object", "properties": {"a": nested(levels - 1)}} if levels else {}


def use(tool, /, **arguments):
    return calls({"name": f"mcp__fake__{tool}", "arguments": arguments})


def search(query=""):
    return calls(call("mcp_search", query=query))


def on_demand(name, /, **arguments):
    return calls({"name": "mcp_call", "arguments": {"name": name, "arguments": arguments}})


def results(events):
    return [event.result for event in events if event.type == "tool.finished"]


def texts(events):
    return [result.text for result in results(events)]


def warnings(events):
    return "\n".join(event.text for event in events if type(event).__name__ == "Warned")


def offered(request):
    return [name for name in request.tools if name.startswith("mcp_")]
