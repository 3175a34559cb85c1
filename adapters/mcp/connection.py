"""One session with a server, on the SDK. Import this module lazily."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import anyio
import mcp_types as types
from mcp.client.session import ClientSession, IncomingMessage
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from pydantic import ValidationError

from adapters.common.sdk_logs import allow_hushing, hushed
from adapters.mcp.launch import Launch
from adapters.mcp.listing import Listing
from adapters.mcp.remote import Remote
from adapters.mcp.stdio import Child
from adapters.mcp.wire import UNKNOWN, Transport
from ports.errors import root_cause
from ports.tools import ToolError
from ports.values import JsonObject, well_formed

_MOST_PAGES = 100
_LONGEST_PROBLEM = 2000
_IN_DOUBT = (types.INTERNAL_ERROR, types.PARSE_ERROR, types.CONNECTION_CLOSED)

allow_hushing("client", "mcp", "httpx2")  # the SDK's session logs as "client"

try:
    _US = types.Implementation(name="agentd", version=version("agentd-daemon"))
except PackageNotFoundError:
    _US = types.Implementation(name="agentd", version="0")


class _Tolerant(JSONRPCDispatcher[Any]):
    """The SDK refuses a whole list for one odd tool, so it is shown only those that `listing` took."""

    listing: Listing

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **more: Any
    ) -> dict[str, Any]:
        answer = await super().send_raw_request(method, params, opts, **more)
        if method == "tools/list" and isinstance(answer.get("tools"), list):
            return answer | {"tools": self.listing.take(answer["tools"])}
        return answer


class Connection:
    """With no callbacks, the SDK refuses a server's requests to sample, to elicit and to list roots."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._transport: Transport = (
            Child(launch, launch.sandbox, self.end) if launch.sandbox else Remote(launch, self.end)
        )
        self.ended: str | None = None  # why it is of no more use
        self.news = anyio.Event()  # it has ended, or its tools have changed
        self.calls = 0

    def end(self, reason: str) -> None:
        self.ended = self.ended or reason
        self.news.set()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        with hushed():
            async with self._transport.open() as (incoming, outgoing):
                self._dispatcher = _Tolerant(incoming, outgoing)
                self._session = ClientSession(
                    dispatcher=self._dispatcher,
                    message_handler=self._notice,
                    client_info=_US,
                    validate_tool_results=False,  # a server's patterns must not run on the event loop
                )
                async with self._session:
                    yield

    async def list_tools(self) -> Listing:
        self.news = self.news if self.ended else anyio.Event()
        listing = self._dispatcher.listing = Listing(self._launch.declared.name, self._launch.secrets)
        capabilities, cursor = self._session.server_capabilities, None
        if capabilities is None or capabilities.tools is None:
            return listing
        for _ in range(_MOST_PAGES):
            page = await self._session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            if not (cursor := page.next_cursor) or listing.is_full:
                break
        if cursor:
            listing.cut_short()
        return listing

    async def call(self, tool: str, arguments: JsonObject, traceparent: str | None) -> JsonObject:
        """Sent once. The SDK passes a cancel on. Raises ToolError."""
        server = f"The MCP server {self._launch.declared.name}"
        meta: Any = {"traceparent": traceparent} if traceparent else None
        self.calls += 1
        try:
            with hushed():  # the SDK sends in the caller's context
                result = await self._session.call_tool(tool, arguments, meta=meta, allow_input_required=True)
        except ConnectionClosedError as error:
            raise ToolError(f"{server} did not answer: {self.explain(error)}\n{UNKNOWN}") from None
        except ValidationError:
            raise ToolError(f"{server} gave an answer that is not a tool's result.\n{UNKNOWN}") from None
        except MCPError as error:
            doubt = f"\n{UNKNOWN}" if error.code in _IN_DOUBT else ""
            raise ToolError(f"{server} gave an error: {self.explain(error)}{doubt}") from None
        finally:
            self.calls -= 1
        if not isinstance(result, types.CallToolResult):
            raise ToolError(f"{server} asked for more input, which agentd does not give.")
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    def explain(self, problem: Exception | str) -> str:
        """With no secret."""
        cause = root_cause(problem) if isinstance(problem, Exception) else problem
        text, remarks = str(cause) or type(cause).__name__, self._transport.remarks
        if isinstance(cause, ValidationError):
            text = "its answer does not follow the protocol"
        elif isinstance(cause, ConnectionClosedError) and cause.__cause__:
            text = str(cause.__cause__) or text
        elif isinstance(cause, MCPError) and not self.ended and self._launch.sandbox:
            remarks = ""  # it is alive, and has said what is wrong
        return well_formed(self._launch.secrets.hide(self.ended or text)[:_LONGEST_PROBLEM] + remarks)

    async def greet(self) -> None:
        """The handshake comes first, since some older servers exit or fall silent at any other opening."""
        try:
            await self._session.initialize()
        except ConnectionClosedError:
            raise
        except MCPError as refusal:
            try:
                await self._session.discover()
            except MCPError:
                raise refusal from None

    async def _notice(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.news.set()
