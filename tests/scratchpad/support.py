import json
import os
import re
from contextlib import suppress

import pytest
from msgspec.structs import replace

from adapters.media.converter import ChildMedia
from adapters.sandbox.choose import choose_sandbox
from adapters.scratchpad.store import FileScratchpads
from adapters.scratchpad.tools import scratchpad_tools
from adapters.tools.bash import Bash
from ports.agent_place import Place
from ports.sandbox import Workspace
from ports.scratchpad import ScratchpadSettings
from ports.tools import ToolContext, ToolError


class Desk:
    """An agent's scratchpad in a workspace of real files, and its tools, called as the loop does."""

    def __init__(self, top, max_mb=256, max_entries=300, **context):
        self.root, self.home = top.resolve() / "workspace", top.resolve() / "home"
        self.agent = self.root / "ana"
        self.agent.mkdir(parents=True, exist_ok=True)
        self.folder = self.agent / "scratchpad"
        self.place = Place("ana", str(self.agent), str(self.root), str(self.agent))
        self.pads = FileScratchpads(self.home, ScratchpadSettings(max_mb=max_mb, max_entries=max_entries))
        self.pad = self.pads.of("s", self.place)
        self.tools = {tool.spec.name: tool for tool in [Bash(None), *scratchpad_tools(ChildMedia())]}
        env, workspace = {"PATH": os.environ["PATH"]}, Workspace(str(self.root))
        self.context = ToolContext(workspace, env, choose_sandbox("off"), lambda _: True, lambda _: None)
        self.set(**{"scratchpad": self.pad, **context})

    def set(self, **context):
        self.context = replace(self.context, **context)

    def put(self, name, content=b"x"):
        self.folder.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)

    def files(self):
        return sorted(os.listdir(self.folder)) if self.folder.exists() else []

    async def add(self, content):
        return (await self.pad.create("cli", content if isinstance(content, bytes) else content.encode())).id

    async def ids(self):
        return [entry.id for entry in (await self.pad.listing()).entries]

    async def content(self, entry_id):
        return (await self.pad.read(entry_id, 1 << 30)).data

    async def call(self, name, **arguments):
        tool = self.tools[name]
        return await tool.run(arguments, await tool.plan(arguments, self.context.workspace), self.context)

    async def text(self, name, **arguments):
        output = await self.call(name, **arguments)
        assert not output.is_error, output.text
        return output.text

    async def json(self, name, **arguments):
        return json.loads(await self.text(name, **arguments))

    async def error(self, name, **arguments):
        with pytest.raises(ToolError) as raised:
            await self.call(name, **arguments)
        return str(raised.value)


def macro(entry_id, **attributes):
    return f'<SCRATCHPAD_DATA id="{entry_id}"' + "".join(f' {k}="{v}"' for k, v in attributes.items()) + " />"


def handle_in(text):
    return re.search(r'<SCRATCHPAD_DATA id="(\w{4})" size="\d+" lines="\d+"', text)[1]


def open_under(folder):
    paths = []
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            paths.append(os.readlink(f"/proc/self/fd/{descriptor}"))
    return [path for path in paths if path.startswith(str(folder))]
