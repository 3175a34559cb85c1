"""The parameters and results of the methods about agent folders and scratchpads."""

from typing import Annotated

from msgspec import Meta

from agentd.service.requests import Count, Id, Request
from ports.agents import AgentSummary
from ports.values import JsonObject, Value

Offset = Annotated[int, Meta(ge=0, le=2**53)]


class CwdParams(Request, frozen=True):
    cwd: str


class AgentParams(CwdParams, frozen=True):
    agent: str


class AgentList(Value, frozen=True):
    agents: list[AgentSummary]


class RenderedPrompt(Value, frozen=True):
    text: str
    warnings: list[str]


class PagedParams(AgentParams, frozen=True):
    after: Offset = 0  # lines of a session, or characters of a memory, that the client has had


class SessionLines(Value, frozen=True):
    lines: list[JsonObject]
    next_after: int | None
    warnings: list[str]  # with the first page


class MemoryText(Value, frozen=True):
    text: str
    next_after: int | None


class PadParams(Request, frozen=True, kw_only=True):
    """An agent with a cwd to find it from, or a session that has no agent."""

    agent: str | None = None
    cwd: str = "/"
    session_id: Id | None = None


class CreateParams(PadParams, frozen=True):
    data: bytes  # base64


class EntryParams(PadParams, frozen=True):
    entry_id: str


class ReadParams(EntryParams, frozen=True):
    skip_lines: Offset = 0
    num_lines: Offset = 0  # 0 for all
    skip_bytes: Offset = 0


class SearchParams(EntryParams, frozen=True):
    query: str
    case_sensitive: bool = True
    regex: bool = False
    max_results: Count = 50


class DeletedEntry(Value, frozen=True):
    entry_id: str
