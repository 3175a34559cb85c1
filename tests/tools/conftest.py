import os

import pytest

from adapters.media.converter import ChildMedia
from adapters.sandbox.choose import choose_sandbox
from adapters.tools.core import core_tools
from ports.sandbox import Workspace
from ports.tools import ToolContext, ToolError


class Bench:
    """Calls the tools as the loop does, in a workspace of real files."""

    def __init__(self, root):
        self.root = root
        self.tools = {tool.spec.name: tool for tool in core_tools(media=ChildMedia())}
        self.workspace = Workspace(str(root))
        self.sandbox = choose_sandbox("off")
        self.env = {"PATH": os.environ["PATH"]}
        self.may_read = lambda path: True
        self.on_output = lambda text: None
        self.context = {}  # further fields of the ToolContext

    def put(self, name, content=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    async def plan(self, tool, **arguments):
        return await self.tools[tool].plan(arguments, self.workspace)

    async def run(self, action, **arguments):
        context = ToolContext(
            self.workspace, self.env, self.sandbox, self.may_read, self.on_output, **self.context
        )
        output = await self.tools[action.tool].run(arguments, action, context)
        output.text.encode()  # fails on a lone surrogate
        return output

    async def call(self, tool, **arguments):
        return await self.run(await self.plan(tool, **arguments), **arguments)

    async def text(self, tool, **arguments):
        output = await self.call(tool, **arguments)
        assert not output.is_error, output.text
        return output.text

    async def lines(self, tool, **arguments):
        return (await self.text(tool, **arguments)).split("\n")

    async def error(self, tool, **arguments):
        with pytest.raises(ToolError) as raised:
            await self.call(tool, **arguments)
        return str(raised.value).encode().decode()


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "workspace").mkdir()
    return Bench(tmp_path.resolve() / "workspace")
