"""The methods about agent folders and scratchpads."""

import msgspec

from agentd.rpc import agent_protocol as wire
from agentd.service.service import Service
from ports.agent_place import Place
from ports.agents import AgentReport
from ports.scratchpad import Entry, Listing, Matches, Piece, Query, Scratchpad

_PAGE_BYTES = 2 << 20  # so that a page fits a line, however it is escaped


class AgentMethods:
    _service: Service

    async def agent_list(self, params: wire.CwdParams) -> wire.AgentList:
        return wire.AgentList(await self._service.agents.listing(params.cwd))

    async def agent_new(self, params: wire.AgentParams) -> Place:
        return await self._service.agents.create(params.agent, params.cwd)

    async def agent_inspect(self, params: wire.AgentParams) -> AgentReport:
        return await self._service.agents.inspect(params.agent, params.cwd)

    async def agent_render_prompt(self, params: wire.AgentParams) -> wire.RenderedPrompt:
        return wire.RenderedPrompt(*await self._service.agents.system_prompt(params.agent, params.cwd))

    async def agent_read_session(self, params: wire.PagedParams) -> wire.SessionLines:
        lines, warnings = await self._service.agents.session_lines(params.agent, params.cwd)
        end, size = params.after, 0
        while end < len(lines):
            size += len(msgspec.json.encode(lines[end]))
            if size > _PAGE_BYTES and end > params.after:
                break
            end += 1
        return wire.SessionLines(
            lines[params.after : end], end if end < len(lines) else None, [] if params.after else warnings
        )

    async def agent_read_memory(self, params: wire.PagedParams) -> wire.MemoryText:
        text, end = await self._service.agents.memory(params.agent, params.cwd), params.after + _PAGE_BYTES
        return wire.MemoryText(text[params.after : end], end if end < len(text) else None)

    async def scratchpad_create(self, params: wire.CreateParams) -> Entry:
        return await (await self._pad(params)).create("cli", params.data)

    async def scratchpad_read(self, params: wire.ReadParams) -> Piece:
        return await (await self._pad(params)).read(
            params.entry_id,
            _PAGE_BYTES,
            skip_lines=params.skip_lines,
            num_lines=params.num_lines,
            skip_bytes=params.skip_bytes,
        )

    async def scratchpad_list(self, params: wire.PadParams) -> Listing:
        return await (await self._pad(params)).listing()

    async def scratchpad_search(self, params: wire.SearchParams) -> Matches:
        query = Query(params.query, params.case_sensitive, params.regex, params.max_results)
        return await (await self._pad(params)).search(params.entry_id, query)

    async def scratchpad_delete(self, params: wire.EntryParams) -> wire.DeletedEntry:
        await (await self._pad(params)).delete(params.entry_id)
        return wire.DeletedEntry(params.entry_id)

    async def _pad(self, params: wire.PadParams) -> Scratchpad:
        return await self._service.agents.scratchpad(params.agent, params.cwd, params.session_id)
