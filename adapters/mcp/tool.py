"""One of a server's tools."""

from msgspec import Struct

from adapters.mcp.listing import Offered
from adapters.mcp.results import output_of
from adapters.mcp.server import Server
from ports.media import Media
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolOutput, ToolSpec
from ports.values import JsonObject


class McpTool(Struct, frozen=True):
    server: Server
    offered: Offered
    media: Media
    listed: bool = True

    @property
    def spec(self) -> ToolSpec:
        return self.offered.spec

    @property
    def manifest(self) -> Manifest:
        believed = self.server.launch.settings.trust_read_only_hints
        return Manifest(read_only=believed and self.offered.says_read_only, listed=self.listed)

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        """The server checks the arguments: its schema's patterns must not run here."""
        return Action(self.spec.name, read_only=self.manifest.read_only)

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        result = await self.server.call(self.offered.own_name, arguments, context.traceparent)
        return await output_of(result, self.media, self.server.launch.secrets, context)
