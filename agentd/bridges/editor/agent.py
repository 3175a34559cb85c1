"""ACP's methods. The library calls them by name."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.agent.connection import AgentSideConnection
from anyio import to_thread

from agentd import __version__
from agentd.bridges.editor.prompts import prompt_params
from agentd.bridges.editor.session import Session
from agentd.bridges.turns import Turns
from agentd.cli.exits import Exit
from agentd.client import RpcError
from agentd.client._wire import Json
from ports.values import new_id

_CODES = {"usage": -32602, "invalid_request": -32602, "parse_error": -32602, "not_found": -32002}


async def serve(turns: Turns, defaults: Json) -> None:
    for descriptor in (0, 1):
        mode = os.fstat(descriptor).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)):
            raise Exit("agentd acp is for an editor to start, with pipes as its stdin and stdout")
    with redirect_stdout(os.fdopen(os.dup(1), "w")):
        reader, writer = await acp.stdio_streams()
    os.dup2(sys.stderr.fileno(), 1)  # so that no stray print can reach the editor
    await acp.run_agent(cast(acp.Agent, EditorAgent(turns, defaults)), writer, reader)


class EditorAgent:
    def __init__(self, turns: Turns, defaults: Json) -> None:
        self._turns, self._defaults = turns, defaults
        self._abilities = schema.ClientCapabilities()
        self._sessions: dict[str, Session] = {}

    def on_connect(self, editor: AgentSideConnection) -> None:
        self._editor = editor

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._abilities = client_capabilities or self._abilities
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="agentd", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _as_acp_errors():
            session = await self._open(new_id("session"), cwd, mcp_servers)
        self._sessions[session.id] = session
        return schema.NewSessionResponse(session_id=session.id, modes=session.modes.state())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_acp_errors():
            session = await self._open(session_id, cwd, mcp_servers)
            self._successor(session)  # so that a refusal comes before the history
            await session.replay()
        session = self._sessions[session_id] = self._successor(session)
        return schema.LoadSessionResponse(modes=session.modes.state())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        wanted = await to_thread.run_sync(os.path.realpath, cwd) if cwd else None
        while True:
            with _as_acp_errors():
                page = await self._turns.backend.sessions(cursor)
            cursor = page["next_cursor"]
            found = [
                schema.SessionInfo(
                    session_id=s["session_id"],
                    cwd=cwd or s["cwd"],
                    title=s["title"],
                    updated_at=s["updated_at"],
                )
                for s in page["sessions"]
                if wanted in (None, s["cwd"])
            ]
            if found or cursor is None:
                return schema.ListSessionsResponse(sessions=found, next_cursor=cursor)

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _as_acp_errors():
            await self._session(session_id).modes.choose(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        with _as_acp_errors():
            reason = await self._session(session_id).prompt(prompt_params(prompt))
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self._sessions.pop(session_id, None):
            session.cancel()
        return schema.CloseSessionResponse()

    async def _open(self, session_id: str, cwd: str, mcp_servers: Sequence[Any] | None) -> Session:
        defaults = {**self._defaults, "cwd": cwd}
        session = Session(self._editor, self._abilities, self._turns, session_id, defaults)
        await session.modes.discover()
        if mcp_servers:
            names = ", ".join(server.name for server in mcp_servers)
            session.remarks.append(
                f"the editor's MCP servers ({names}) are not used: only agentd's own config can grant one"
            )
        return session

    def _successor(self, loaded: Session) -> Session:
        """One that is open stays, as it may be in the middle of a prompt, unless the directory changes."""
        present = self._sessions.get(loaded.id, loaded)
        if present.cwd == loaded.cwd:
            return present
        if present.is_busy:
            raise RequestError(-32602, f"a prompt is running in {present.cwd}; cancel it to change directory")
        return loaded

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RequestError(-32002, f"session {session_id!r} is not open; create or load it first")
        return self._sessions[session_id]


@contextmanager
def _as_acp_errors() -> Iterator[None]:
    try:
        yield
    except RpcError as error:
        raise RequestError(_CODES.get(error.kind, -32603), str(error), {"kind": error.kind}) from None
    except ConnectionError as error:
        raise RequestError(-32603, str(error), {"kind": "disconnected"}) from None
