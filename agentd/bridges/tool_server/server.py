"""MCP's side of the tools: their descriptions, results and progress."""

import itertools
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ValidationError

from agentd import __version__
from agentd.bridges.tool_server import shapes
from agentd.bridges.tool_server.tools import Refused, Tools
from agentd.bridges.turns import Turns
from agentd.cli.exits import FAILED, Exit
from agentd.client import RpcError
from agentd.client._wire import Json

_LONGEST_LINE = 64 << 20


class _Offer(NamedTuple):
    description: str
    arguments: type[shapes.Arguments]
    result: type[BaseModel] = shapes.Outcome


_OFFERS = {
    "list_agents": _Offer("List the agents that run_agent can run.", shapes.Arguments, shapes.Agents),
    "run_agent": _Offer("Give an agent a task, in a new session, and get its answer.", shapes.Run),
    "continue_session": _Offer("Send a follow-up to a session that run_agent started.", shapes.Continue),
    "wait_turn": _Offer("Wait for a turn that is running or parked, and get its answer.", shapes.Wait),
    "cancel_turn": _Offer("Cancel a turn.", shapes.Cancel),
}
_ADVICE = {
    "running": "It has not ended yet. Call wait_turn, or cancel_turn.",
    "parked": "It waits for a person's decision, which you cannot give. Tell the user, then call wait_turn.",
}


async def serve(turns: Turns, defaults: Json, agents: Sequence[str]) -> None:
    tools = Tools(turns, defaults, agents)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in _OFFERS:
            raise MCPError(types.INVALID_PARAMS, f"there is no such tool; choose from {', '.join(_OFFERS)}")
        counter = itertools.count(1)

        async def report(message: str) -> None:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, MCPError):
                await context.session.report_progress(next(counter), message=message)

        try:
            arguments = _OFFERS[params.name].arguments.model_validate(params.arguments or {})
            return _answer(await getattr(tools, params.name)(arguments, report))
        except ValidationError as error:
            return _error("; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()))
        except (Refused, RpcError, ConnectionError) as error:
            return _error(str(error))

    server = Server("agentd", version=__version__, on_list_tools=_list_tools, on_call_tool=call_tool)
    async with stdio_server(stdin=cast(anyio.AsyncFile[str], _input_lines())) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=offer.description,
                input_schema=offer.arguments.model_json_schema(),
                output_schema=offer.result.model_json_schema(),
                annotations=types.ToolAnnotations(read_only_hint=name == "list_agents"),
            )
            for name, offer in _OFFERS.items()
        ]
    )


def _answer(result: BaseModel) -> types.CallToolResult:
    """Many clients show a model only the text, so that has the ids and the status too."""
    text, is_error = result.model_dump_json(), False
    if isinstance(result, shapes.Outcome):
        heading = f"status: {result.status}\nsession_id: {result.session_id}\nturn_id: {result.turn_id}"
        if advice := _ADVICE.get(result.status):
            result.error = {"kind": result.status, "message": advice}
        refused = [
            f"{denial['tool']} was {denial['outcome']}: {denial['reason']}" for denial in result.denials
        ]
        parts = (heading, result.error and result.error["message"], "\n".join(refused), result.text)
        text, is_error = "\n\n".join(part for part in parts if part), result.status != "completed"
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=result.model_dump(), is_error=is_error
    )


def _error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


async def _input_lines() -> AsyncIterator[str]:
    """The library's own reader cannot be cancelled, so a signal would wait for the client's next line."""
    unfinished = bytearray()
    while chunk := await _read_input():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, unfinished = unfinished + end, bytearray()
            if line.strip():
                yield line.decode(errors="replace")
        unfinished += rest
        if len(unfinished) > _LONGEST_LINE:
            raise Exit(f"the client sent a line of over {_LONGEST_LINE >> 20} MiB", FAILED)


async def _read_input() -> bytes:
    with suppress(PermissionError):  # a file, which is always ready
        await anyio.wait_readable(0)
    return os.read(0, 1 << 16)
